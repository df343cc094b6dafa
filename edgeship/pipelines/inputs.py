"""What a run reads besides its settings: the data, the files that settings name, and the code."""

from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.experiments.publish import CHAMPION
from edgeship.formats.folders import file_digest, folder_digest, text_digest
from edgeship.ingest.files import data_digest
from edgeship.ingest.object_store import is_uri, listing_digest
from edgeship.pipelines.run_folder import RunFolder
from edgeship.pipelines.stage_code import STAGE_CODE, code_digest
from edgeship.registry.fetch import is_folder
from edgeship.registry.push import push_reference
from edgeship.registry.remote import Reference
from edgeship.registry.signing import read_private_key
from edgeship.settings import Settings
from edgeship.split.channels import Trace

NOTHING_TO_DO = "The same data, settings and code have been shipped, so there is nothing to do."


def named_paths(settings: Settings) -> dict[str, str]:
    """By setting."""
    train = settings.train
    paths = {
        "train.weights": None if train.weights in ("imagenet", "none") else train.weights,
        **{
            f"train.{name}": getattr(train, name)
            for name in ("start_from", "pipeline_config", "exported_model", "label_map")
        },
        "robustness.trace": settings.robustness.trace,
    }
    return {key: path for key, path in paths.items() if path}


def folder_in_service(settings: Settings) -> str | None:
    """gate.in_service, if it names a folder. It also checks the settings that name a registry."""
    if settings.push.reference:
        push_reference(settings.push)
    if (in_service := settings.gate.in_service or "none") in ("none", CHAMPION):
        return None
    if is_folder(in_service):
        return in_service
    Reference.parse(in_service)
    return None


def ready_to_run(settings: Settings, out: RunFolder) -> Settings:
    """For a run on this machine. What only a late stage would notice should not wait for the training."""
    out.check()
    follows_own_release = (own := out.following_the_release(settings)) is not settings
    if (folder := folder_in_service(own)) and not follows_own_release and not Path(folder).is_dir():
        raise EdgeshipError(f"gate.in_service is {folder}, which is neither a folder nor HOST/NAME:TAG.")
    for key, name in named_paths(settings).items():
        if not Path(name).exists():
            raise EdgeshipError(f"{key} is {name}, which does not exist.")
    if settings.push.key:
        read_private_key(Path(settings.push.key))
    if settings.robustness.trace:
        Trace.read(Path(settings.robustness.trace))
    return own


def stage_digests(data: str, settings: Settings) -> dict[str, str]:
    """Per stage, all that KFP's cache cannot see."""
    unseen: dict[str, list[str]] = {stage: [code_digest(stage)] for stage in STAGE_CODE}
    if data:
        unseen["ingest"].append(listing_digest(data) if is_uri(data) else data_digest(Path(data)))
    for key, name in named_paths(settings).items():
        if (path := Path(name)).exists():
            unseen[key.partition(".")[0]].append((folder_digest if path.is_dir() else file_digest)(path))
    return {stage: text_digest(own) for stage, own in unseen.items()}
