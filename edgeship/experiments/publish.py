"""The push stage: a release becomes a version in MLflow's model registry, and the champion once it is pushed."""

import importlib.util
from pathlib import Path
from typing import Any

from edgeship.errors import EdgeshipError
from edgeship.experiments.store import DATABASE, experiment, experiment_name, has_store
from edgeship.registry import oci
from edgeship.registry.fetch import Release
from edgeship.registry.push import push, push_reference
from edgeship.settings import PushSettings
from edgeship.terminal import say

CHAMPION = "champion"
DIGEST_TAG, REFERENCE_TAG, PLAIN_HTTP_TAG = "oci_digest", "oci_reference", "oci_plain_http"


def publish(folder: Path, settings: PushSettings) -> None:
    """With no registry named, the release is only registered."""
    release, pushed = Release.in_folder(folder), False
    try:
        if settings.reference:
            digest = push(folder, settings)
            pushed = True
            say(f"Pushed {push_reference(settings)}@{digest}.")
    finally:
        _register(release, settings, pushed)


def champion() -> tuple[str, bool] | None:
    """Its reference by digest, and whether its registry speaks plain HTTP."""
    if not _can_reach_mlflow():
        return None
    with experiment() as (client, _):
        model = _registered_model(client)
        if model is None or CHAMPION not in model.aliases:
            return None
        tags = client.get_model_version(model.name, model.aliases[CHAMPION]).tags
    if REFERENCE_TAG not in tags:
        raise EdgeshipError(f"The {CHAMPION} in MLflow was never pushed. Move the alias, or set gate.in_service.")
    return f"{tags[REFERENCE_TAG]}@{tags[DIGEST_TAG]}", tags[PLAIN_HTTP_TAG] == "True"


def _can_reach_mlflow() -> bool:
    return has_store() and importlib.util.find_spec("mlflow") is not None


def _register(release: Release, settings: PushSettings, pushed: bool) -> None:
    """The fleet's update does not depend on MLflow, so a failure here is told and is not the command's."""
    if not _can_reach_mlflow():
        if pushed:
            say(
                f"It is not registered in MLflow, which needs edgeship[pipeline] and {DATABASE} or MLFLOW_TRACKING_URI."
            )
        return
    try:
        with experiment() as (client, experiment_id):
            version = _version_of(client, experiment_id, release, settings)
            if pushed:
                for key, value in {
                    REFERENCE_TAG: push_reference(settings),
                    PLAIN_HTTP_TAG: settings.plain_http,
                }.items():
                    client.set_model_version_tag(version.name, version.version, key, str(value))
                client.set_registered_model_alias(version.name, CHAMPION, version.version)
    except EdgeshipError as error:
        say(f"{error}\nThe release is not registered in MLflow. Run `edgeship push` again when that is back.")
        return
    say(f"It is version {version.version} of {version.name} in MLflow" + (f", and its {CHAMPION}." if pushed else "."))


def _registered_model(client: Any) -> Any:
    from mlflow import MlflowException

    try:
        return client.get_registered_model(experiment_name())
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _version_of(client: Any, experiment_id: str, release: Release, settings: PushSettings) -> Any:
    name = (_registered_model(client) or client.create_registered_model(experiment_name())).name
    for version in client.search_model_versions(f"tags.{DIGEST_TAG} = '{release.digest}'"):
        if version.name == name:
            return version
    model_digest = release.index.annotations.get(oci.MODEL_DIGEST, "").replace("'", "")
    runs = client.search_runs([experiment_id], f"tags.model_digest = '{model_digest}'", max_results=1)
    repository = push_reference(settings).repository if settings.reference else "release"
    tags = {DIGEST_TAG: release.digest, "model_digest": model_digest, "parts": ", ".join(release.parts)}
    return client.create_model_version(
        name, f"oci://{repository}@{release.digest}", runs[0].info.run_id if runs else None, tags
    )
