# All that the pipeline needs besides Kubeflow. Copy this file out of the checkout, fill it in, and delete what you do
# not use: every secret and every key is optional.
apiVersion: v1
kind: Secret
metadata: {name: edgeship-store}
stringData:
  AWS_ACCESS_KEY_ID: CHANGE-ME
  AWS_SECRET_ACCESS_KEY: CHANGE-ME
  AWS_ENDPOINT_URL: https://store.example.com
  AWS_DEFAULT_REGION: us-east-1
---
apiVersion: v1
kind: Secret
metadata: {name: edgeship-mlflow}
stringData:
  MLFLOW_TRACKING_URI: https://mlflow.example.com
  MLFLOW_TRACKING_USERNAME: CHANGE-ME
  MLFLOW_TRACKING_PASSWORD: CHANGE-ME
---
apiVersion: v1
kind: Secret
metadata: {name: edgeship-registry}
stringData:
  config.json: '{"auths": {"registry.example.com": {"username": "CHANGE-ME", "password": "CHANGE-ME"}}}'
---
# Used with push.key=/secrets/signing/key.pem
apiVersion: v1
kind: Secret
metadata: {name: edgeship-signing}
stringData:
  key.pem: CHANGE-ME
