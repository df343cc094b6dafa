"""Reads a release from a folder or a registry, trusting nothing that its digest does not cover."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import file_digest
from edgeship.formats.model import is_release
from edgeship.registry import oci
from edgeship.registry.layout import Layout
from edgeship.registry.oci import Descriptor, Document, Store
from edgeship.registry.remote import Interrupted, Reference, repository

ATTEMPTS_WITHOUT_PROGRESS = 2
MOST_FILES = 1000


class NoSuchRelease(EdgeshipError):
    """The registry answers, but nothing has that tag."""


class Release:
    def __init__(self, store: Store, tag_or_digest: str) -> None:
        if (content := store.manifest(tag_or_digest)) is None:
            raise NoSuchRelease(f"{store} has no release {tag_or_digest}. Check the name and the tag.")
        self.store, self.content, self.digest = store, content, oci.digest_of(content)
        if tag_or_digest.startswith("sha256:") and tag_or_digest != self.digest:
            raise self._damaged(tag_or_digest)
        self.index = Document.parse(content, store)
        if self.index.annotations.get(oci.VERDICT) != "pass":
            raise EdgeshipError(f"{store} holds something that did not pass edgeship's gate.")
        self.parts = {entry.annotations.get(oci.PART, ""): entry for entry in self.index.manifests}

    @classmethod
    def in_folder(cls, folder: Path) -> "Release":
        return cls(layout := Layout(folder), layout.root().digest)

    def manifest(self, part: str) -> Document:
        if part not in self.parts:
            raise EdgeshipError(f"{self.store} has no {part}. This release holds {', '.join(self.parts)}.")
        content = self.store.manifest(digest := self.parts[part].digest)
        if content is None or oci.digest_of(content) != digest:
            raise self._damaged(digest)
        return Document.parse(content, self.store)

    def extract(self, part: str, destination: Path, downloads: Path) -> dict[str, str]:
        """Goes on from what an earlier attempt left in `downloads`. Returns the files' digests by name."""
        files = self._files(self.manifest(part))
        downloads.mkdir(parents=True, exist_ok=True)
        blobs = {name: downloads / layer.digest.removeprefix("sha256:") for name, layer in files.items()}
        for leftover in set(downloads.iterdir()) - set(blobs.values()):
            leftover.unlink()
        needed = sum(layer.size for layer in files.values()) - sum(path.stat().st_size for path in downloads.iterdir())
        if needed > shutil.disk_usage(downloads).free:
            raise EdgeshipError(f"{part} needs {needed / 1e6:,.1f} MB more than {downloads.parent} has room for.")
        for name, layer in files.items():
            self._download(layer, blobs[name])
        for name, blob in blobs.items():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).hardlink_to(blob)
        shutil.rmtree(downloads)
        return {name: layer.digest for name, layer in files.items()}

    @contextmanager
    def unpacked(self, part: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            self.extract(part, Path(scratch, "part"), Path(scratch, "downloads"))
            yield Path(scratch, "part")

    def _files(self, manifest: Document) -> dict[str, Descriptor]:
        if not 0 < len(manifest.layers) <= MOST_FILES:
            raise EdgeshipError(f"{self.store} lists {len(manifest.layers)} files; an engine has 1 to {MOST_FILES}.")
        files = {layer.annotations.get(oci.FILE_PATH, ""): layer for layer in manifest.layers}
        for name in files:
            path = PureWindowsPath(name)  # It knows the roots and the slashes of both systems.
            if path.anchor or ".." in path.parts or not path.parts or "\0" in name:
                raise EdgeshipError(f"{self.store} names the file {name!r}, outside its own folder. Do not use it.")
        return files

    def _download(self, layer: Descriptor, path: Path) -> None:
        # A second round starts from nothing, in case the damage was in what was kept.
        for _ in range(2):
            self._append_the_rest(layer, path)
            if file_digest(path) == layer.digest:
                return
            path.unlink()
        raise self._damaged(layer.digest)

    def _append_the_rest(self, layer: Descriptor, path: Path) -> None:
        with path.open("ab") as file:
            failures = 0
            while (start := file.tell()) < layer.size:
                try:
                    for chunk in self.store.chunks(layer.digest, start):
                        file.write(chunk)
                        if file.tell() > layer.size:
                            break
                    break
                except Interrupted:
                    failures = 0 if file.tell() > start else failures + 1
                    if failures == ATTEMPTS_WITHOUT_PROGRESS:
                        raise
            file.flush()
            os.fsync(file.fileno())

    def _damaged(self, digest: str) -> EdgeshipError:
        return EdgeshipError(
            f"{digest[:19]} from {self.store} is missing or damaged. Try again, or replace the release."
        )


def is_folder(where: str) -> bool:
    """Or could be nothing else: a reference begins with a host, which has a dot or a port."""
    first = where.removeprefix("oci://").partition("/")[0]
    return Path(where).exists() or first.startswith(".") or not (first == "localhost" or set(first) & set(".:@"))


@contextmanager
def open_release(where: str, plain_http: bool = False) -> Iterator[Release]:
    """`where` is a release folder or a registry reference."""
    if is_folder(where):
        yield Release.in_folder(Path(where))
        return
    reference = Reference.parse(where)
    with repository(reference, plain_http) as remote:
        yield Release(remote, reference.version)


@contextmanager
def model_of(folder: Path) -> Iterator[Path]:
    """A model folder as it is, or the trainable model of a release."""
    if not is_release(folder):
        yield folder
        return
    with Release.in_folder(folder).unpacked("model") as model:
        yield model
