"""Where runs are kept: SQLite in the working folder, or the server that MLFLOW_TRACKING_URI names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient, MlflowException

from edgeship.errors import EdgeshipError

DATABASE = Path("mlflow.db")
ARTIFACTS = Path(".edgeship/artifacts")
EXPERIMENT = "edgeship"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # MLflow's own default waits minutes for a dead server.


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{DATABASE.resolve()}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


@contextmanager
def experiment() -> Iterator[tuple[MlflowClient, str]]:
    """A client, and the experiment's id."""
    uri, name = tracking_uri(), os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
    try:
        if is_server(uri):
            yield _open(uri, name, None)
            return
        # Two first runs at once would both migrate the new database.
        with FileLock(ARTIFACTS.with_name("mlflow.lock")):
            opened = _open(uri, name, ARTIFACTS.resolve().as_uri())
        yield opened
    except MlflowException as error:
        raise EdgeshipError(f"MLflow failed: {error.message.splitlines()[0]:.300}") from error


def _open(uri: str, name: str, artifacts: str | None) -> tuple[MlflowClient, str]:
    client = MlflowClient(uri)
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    kind = {"mlflow.experimentKind": "custom_model_development"}  # Else the UI opens on its views for language models.
    return client, found.experiment_id if found else client.create_experiment(name, artifacts, kind)
