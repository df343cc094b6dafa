"""Pushes a release to a registry."""

import tempfile
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.registry import signing
from edgeship.registry.fetch import Release
from edgeship.registry.layout import Layout
from edgeship.registry.oci import Descriptor, Document
from edgeship.registry.remote import Reference, Repository, repository
from edgeship.settings import PushSettings


def push(folder: Path, settings: PushSettings) -> str:
    """Moves the tag last, so it never names a release that is partial or not yet signed. Returns the digest."""
    reference, layout, release = push_reference(settings), Layout(folder), Release.in_folder(folder)
    key = signing.read_private_key(Path(settings.key)) if settings.key else None
    with repository(reference, settings.plain_http, pushing=True) as remote:
        for part in release.parts.values():
            _push_artifact(remote, layout, part, part.digest)
        known = signing.signatures(remote, release.digest)
        wanted = list(dict.fromkeys(known + signing.signatures(layout, release.digest)))
        if (wanted := signing.with_signature(wanted, release.digest, key) if key else wanted) != known:
            with tempfile.TemporaryDirectory() as scratch:
                signed = signing.store_signatures(own := Layout(Path(scratch)), release.digest, wanted)
                _push_artifact(remote, own, signed, signing.signature_tag(release.digest))
        remote.put_manifest(reference.version, release.content, release.index.media_type)
    return release.digest


def push_reference(settings: PushSettings) -> Reference:
    reference = Reference.parse(settings.reference or "")
    if reference.version.startswith("sha256:"):
        raise EdgeshipError("A release is pushed to a tag, as HOST/NAME:TAG. Leave out the @ and the digest.")
    return reference


def _push_artifact(remote: Repository, layout: Layout, descriptor: Descriptor, name: str) -> None:
    content = layout.blob(descriptor).read_bytes()
    for blob in Document.parse(content, layout).blobs:
        if not remote.has_blob(blob.digest):
            remote.put_blob(blob.digest, layout.blob(blob))
    remote.put_manifest(name, content, descriptor.media_type)
