"""Where runs are kept: SQLite in the working folder, or the server that MLFLOW_TRACKING_URI names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import whole_file

DATABASE = Path("mlflow.db")
ARTIFACTS = Path(".edgeship/artifacts")
EXPERIMENT = "edgeship"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # MLflow's own default waits minutes for a dead server.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # The URL may hold a password.


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{DATABASE.resolve()}"


def has_store() -> bool:
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or DATABASE.is_file()


def experiment_name() -> str:
    """Also the name of the registered model."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


@contextmanager
def experiment() -> Iterator[tuple[Any, str]]:
    """A client, and the experiment's id."""
    from mlflow import MlflowException  # A push with no store to tell should not wait for this import.
    from sqlalchemy.exc import SQLAlchemyError

    uri, name = tracking_uri(), experiment_name()
    try:
        if is_server(uri):
            yield _open(uri, name, None)
            return
        # Two first runs at once would both migrate the new database.
        with FileLock(ARTIFACTS.with_name("mlflow.lock")):
            if not has_store():
                _create_database()
            opened = _open(uri, name, ARTIFACTS.resolve().as_uri())
        yield opened
    except (MlflowException, SQLAlchemyError) as error:
        without_password = re.sub(r"://[^/\s]*@", "://", str(error).splitlines()[0])
        raise EdgeshipError(f"MLflow failed: {without_password:.300}") from None


def _create_database() -> None:
    """Beside its place: MLflow can never open a database whose creation was interrupted."""
    from mlflow import MlflowClient

    with whole_file(DATABASE) as partial:
        MlflowClient(f"sqlite:///{partial}").search_experiments()


def _open(uri: str, name: str, artifacts: str | None) -> tuple[Any, str]:
    from mlflow import MlflowClient

    client = MlflowClient(uri, registry_uri=uri)
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    kind = {"mlflow.experimentKind": "custom_model_development"}  # Else the UI opens on its views for language models.
    return client, found.experiment_id if found else client.create_experiment(name, artifacts, kind)
