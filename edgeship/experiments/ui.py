"""The MLflow UI, opened on the comparison of the runs."""

import os
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

from edgeship.errors import EdgeshipError
from edgeship.experiments.store import DATABASE, experiment, is_server, tracking_uri
from edgeship.terminal import say

HOST = "127.0.0.1"
# In any order but by date, the UI lists children on their own. Folded under their parent, they are not drawn.
COMPARISON = {
    "compareRunsMode": "CHART",
    "workflowType": "machine_learning",
    "orderByKey": "metrics.`map50_highest_loss`",
}


def show_ui(port: int, browser: bool) -> None:
    """Serves the local runs until interrupted. With a tracking server, only opens that."""
    uri = tracking_uri()
    if not os.environ.get("MLFLOW_TRACKING_URI") and not DATABASE.is_file():
        raise EdgeshipError(
            f"This folder has no {DATABASE}. Run `edgeship run` here first, or set MLFLOW_TRACKING_URI."
        )
    with experiment() as (client, experiment_id):
        latest = client.search_runs([experiment_id], "tags.kind = 'pipeline'", max_results=1)
        children = [f"tags.kind = 'concealer' and tags.`mlflow.parentRunId` = '{run.info.run_id}'" for run in latest]
        query = urlencode({**COMPARISON, "searchFilter": "".join(children)}, quote_via=quote)
        page = f"/#/experiments/{experiment_id}/runs?{query}"
    if is_server(uri):
        parts = urlsplit(uri)
        _open(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}{page}", browser)
        return
    if _answers(port):
        raise EdgeshipError(f"Port {port} is in use. Choose another with --port.")
    # One worker and no job runner take a fifth of the default's memory.
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ, "MLFLOW_BACKEND_STORE_URI": uri}
    with subprocess.Popen(command, env=environment) as server:
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                _open(f"http://{HOST}:{port}{page}", browser)
                say("Stop it with Ctrl-C.")
            if server.wait():
                raise EdgeshipError(f"The MLflow server stopped with status {server.returncode}.")
        finally:
            server.terminate()


def _answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False


def _open(url: str, browser: bool) -> None:
    say(f"The comparison is at {url}")
    if browser:
        webbrowser.open(url)
