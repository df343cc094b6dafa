"""The push stage."""

from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.registry.layout import VERDICT, Layout
from edgeship.registry.remote import Reference, repository
from edgeship.settings import PushSettings
from edgeship.terminal import say


def push(release: Path, settings: PushSettings) -> None:
    """Skips blobs that the registry has, and moves the tag last, so a tag never names part of a release."""
    if settings.reference is None:
        return
    reference, layout = Reference.parse(settings.reference), Layout(release)
    root = layout.root()
    if layout.document(root).get("annotations", {}).get(VERDICT) != "pass":
        raise EdgeshipError(f"{release} did not pass edgeship's gate, so it is not pushed.")
    with repository(reference, settings.plain_http) as remote:
        for part in layout.parts().values():
            manifest = layout.document(part)
            for blob in (manifest["config"], *manifest["layers"]):
                if not remote.has_blob(blob["digest"]):
                    remote.put_blob(blob["digest"], layout.blob(blob))
            remote.put_manifest(part["digest"], layout.blob(part), part["mediaType"])
        remote.put_manifest(reference.tag, layout.blob(root), root["mediaType"])
    say(f"Pushed {reference.host}/{reference.name}:{reference.tag}@{root['digest']}.")
