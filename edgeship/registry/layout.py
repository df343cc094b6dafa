"""A release on disk: an OCI image layout whose tag names an index with an entry per part."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import file_digest, files_under, whole_file
from edgeship.formats.model import RELEASE_MARKER, is_release
from edgeship.registry import oci
from edgeship.registry.oci import Descriptor, Document

TAG = "latest"
CHUNK_BYTES = 1 << 20


class Layout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return str(self.folder)

    def tags(self) -> dict[str, Descriptor]:
        if not is_release(self.folder):
            raise EdgeshipError(
                f"{self.folder} is not a release folder, which has an oci-layout file, nor HOST/NAME:TAG."
            )
        entries = Document.parse((self.folder / "index.json").read_bytes(), self).manifests
        return {entry.annotations.get(oci.TAG_NAME, TAG): entry for entry in entries}

    def root(self) -> Descriptor:
        """Under any tag, since a copy made by another tool has the one that was given there."""
        roots = [entry for entry in self.tags().values() if entry.media_type == oci.INDEX]
        if len({root.digest for root in roots}) != 1:
            raise EdgeshipError(f"{self.folder} holds {len(roots)} releases, but must hold one. Copy it again.")
        return roots[0]

    def manifest(self, tag_or_digest: str) -> bytes | None:
        entry = self.tags().get(tag_or_digest)
        path = self._path(entry.digest if entry else tag_or_digest)
        return path.read_bytes() if path.is_file() and path.stat().st_size <= oci.LARGEST_DOCUMENT else None

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        with self._path(digest).open("rb") as file:
            file.seek(start)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def blob(self, descriptor: Descriptor) -> Path:
        """The verified file that a descriptor names."""
        path = self._path(descriptor.digest)
        if not path.is_file() or file_digest(path) != descriptor.digest:
            raise EdgeshipError(f"{path} is missing or damaged. Copy the release again.")
        return path

    def add_part(self, name: str, root: Path, annotations: Mapping[str, str], files: Sequence[Path] = ()) -> Descriptor:
        """Stores `files`, or else all under `root`, as one ModelPack artifact."""
        layers = [self._add_file(path, path.relative_to(root).as_posix()) for path in files or files_under(root)]
        config = {
            "descriptor": {"name": name},
            "config": {},
            "modelfs": {"type": "layers", "diffIds": [layer.digest for layer in layers]},
        }
        annotations = {oci.PART: name, **annotations}
        manifest = Document(
            schema_version=2,
            media_type=oci.MANIFEST,
            # Only the manifest states the artifact type: skopeo 1.9 would drop it from the index, changing the digest.
            artifact_type=oci.MODEL,
            config=self.add(json.dumps(config).encode(), oci.MODEL_CONFIG),
            layers=tuple(layers),
            annotations=annotations,
        )
        return self.add(manifest.encode(), oci.MANIFEST, annotations)

    def finish(self, parts: Sequence[Descriptor], annotations: Mapping[str, str]) -> str:
        """Returns the release's digest."""
        index = Document(schema_version=2, media_type=oci.INDEX, manifests=tuple(parts), annotations=dict(annotations))
        self.tag(TAG, root := self.add(index.encode(), oci.INDEX))
        return root.digest

    def tag(self, name: str, descriptor: Descriptor) -> None:
        tags = self.tags() if is_release(self.folder) else {}
        tags[name] = descriptor.model_copy(update={"annotations": {oci.TAG_NAME: name}})
        with whole_file(self.folder / "index.json") as index:
            index.write_bytes(Document(schema_version=2, media_type=oci.INDEX, manifests=tuple(tags.values())).encode())
        with whole_file(self.folder / RELEASE_MARKER) as marker:
            marker.write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))

    def add(self, content: bytes, media_type: str, annotations: Mapping[str, str] | None = None) -> Descriptor:
        descriptor = Descriptor.of(content, media_type, annotations=annotations or {})
        with whole_file(self._path(descriptor.digest)) as path:
            path.write_bytes(content)
        return descriptor

    def _path(self, digest: str) -> Path:
        return self.folder.joinpath("blobs", *digest.split(":"))

    def _add_file(self, path: Path, name: str) -> Descriptor:
        digest = file_digest(path)
        with whole_file(self._path(digest)) as blob:
            shutil.copyfile(path, blob)
        return Descriptor(
            media_type=oci.WEIGHT_CONFIG if path.suffix == ".json" else oci.WEIGHT,
            digest=digest,
            size=path.stat().st_size,
            annotations={oci.FILE_PATH: name, oci.TITLE: name},
        )
