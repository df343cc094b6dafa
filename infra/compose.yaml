# MLflow and a registry for one machine: docker compose -f infra/compose.yaml up -d
# Neither asks for a password, so both listen on loopback. To share them, put a proxy with TLS and a log-in in front.
name: edgeship
services:
  mlflow:
    image: edgeship:0.1.0
    build: {context: .., dockerfile: infra/pipeline.Dockerfile}
    command: >
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --backend-store-uri sqlite:////home/edgeship/mlflow.db --artifacts-destination /home/edgeship/artifacts
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/edgeship"]
    restart: unless-stopped
  registry:
    image: registry:2.8
    ports: ["127.0.0.1:5001:5000"]
    volumes: ["registry:/var/lib/registry"]
    restart: unless-stopped
volumes:
  mlflow:
  registry:
