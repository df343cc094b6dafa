"""A team's servers, on loopback."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
from google.protobuf.json_format import ParseDict, ParseError
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec
from moto.server import ThreadedMotoServer

from tests.support import environment, free_port, listens, wait_until


@contextmanager
def mlflow_server(folder):
    port = free_port()
    options = [f"--port={port}", "--workers=1", f"--backend-store-uri=sqlite:///{folder}/server.db"]
    own = environment() | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (
        (folder / "mlflow.log").open("w") as log,
        subprocess.Popen(
            ["mlflow", "server", *options], cwd=folder, env=own, stdout=log, stderr=log, start_new_session=True
        ) as server,
    ):
        try:
            wait_until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


@contextmanager
def object_store(data):
    """Serves `data` as s3://team/labels. Yields a client, and the variables that lead there and nowhere else."""
    (server := ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)).start()
    keys = {"aws_access_key_id": "team", "aws_secret_access_key": "store-secret"}
    try:
        client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", region_name="us-east-1", **keys)
        client.create_bucket(Bucket="team")
        for path in data.rglob("*.*"):
            client.put_object(Bucket="team", Key=f"labels/{path.relative_to(data)}", Body=path.read_bytes())
        variables = {
            "AWS_ENDPOINT_URL": client.meta.endpoint_url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield client, variables | {name.upper(): value for name, value in keys.items()}
        client.delete_objects(
            Bucket="team",
            Delete={"Objects": [{"Key": each["Key"]} for each in client.list_objects_v2(Bucket="team")["Contents"]]},
        )
    finally:
        server.stop()


class _Pipelines(BaseHTTPRequestHandler):
    """As much of KFP's API as submitting takes. Like the real one, it refuses a spec or a parameter that is wrong."""

    def do_GET(self):
        if "/runs/" in self.path:
            state = self.server.states.pop(0)
            details = {"task_details": [{"display_name": "release", "state": state}]}
            self.answer({"run_id": "run-1", "state": state, "run_details": details})
        else:
            self.answer({})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "pipeline_spec" in body:
            try:
                spec = ParseDict(body["pipeline_spec"]["pipeline_spec"], PipelineSpec())
                platform = ParseDict(body["pipeline_spec"]["platform_spec"], PlatformSpec())
            except ParseError as error:
                return self.answer({"error": str(error)}, 400)
            if unknown := set(body["runtime_config"].get("parameters", ())) - set(
                spec.root.input_definitions.parameters
            ):
                return self.answer({"error": f"Unknown parameters: {unknown}"}, 400)
            for dag in (spec.root, *spec.components.values()):
                taken = {
                    each.component_input_parameter
                    for task in dag.dag.tasks.values()
                    for each in task.inputs.parameters.values()
                }
                if undefined := taken - {"", *dag.input_definitions.parameters}:
                    return self.answer({"error": f"Undefined inputs: {undefined}"}, 400)
            self.server.submitted.append((self.path, body, spec, platform))
        return self.answer({"experiment_id": "experiment-1", "run_id": "run-1", "recurring_run_id": "recurring-1"})

    def answer(self, body, status=200):
        self.send_response(status if self.headers["Authorization"] == "Bearer kfp-secret" else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@contextmanager
def pipelines_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pipelines) as server:
        server.submitted, server.states, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()
