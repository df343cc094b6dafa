"""A release on disk: an OCI image layout whose one tag names an index with an entry per part."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import file_digest, files_under

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
MODEL = "application/vnd.cncf.model.manifest.v1+json"
MODEL_CONFIG = "application/vnd.cncf.model.config.v1+json"
WEIGHT = "application/vnd.cncf.model.weight.v1.raw"
WEIGHT_CONFIG = "application/vnd.cncf.model.weight.config.v1.raw"
FILE_PATH = "org.cncf.model.filepath"
TITLE = "org.opencontainers.image.title"
PART = "io.edgeship.part"
VERDICT = "io.edgeship.verdict"
TAG = "latest"

Descriptor = dict[str, Any]


class Layout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def is_one(folder: Path) -> bool:
        return (folder / "oci-layout").is_file()

    def root(self) -> Descriptor:
        if not self.is_one(self.folder):
            raise EdgeshipError(f"{self.folder} is not a release: it has no oci-layout file.")
        try:
            return json.loads((self.folder / "index.json").read_bytes())["manifests"][0]
        except (ValueError, LookupError, TypeError):
            raise EdgeshipError(f"{self.folder / 'index.json'} is damaged. Copy the release again.") from None

    def blob(self, descriptor: Descriptor) -> Path:
        """The verified file that a descriptor names."""
        path = self._path(descriptor["digest"])
        if not path.is_file() or file_digest(path) != descriptor["digest"]:
            raise EdgeshipError(f"{path} is missing or damaged. Copy the release again.")
        return path

    def document(self, descriptor: Descriptor) -> dict[str, Any]:
        return json.loads(self.blob(descriptor).read_bytes())

    def parts(self) -> dict[str, Descriptor]:
        return {entry["annotations"][PART]: entry for entry in self.document(self.root())["manifests"]}

    def extract(self, part: str, destination: Path) -> None:
        for layer in self.document(self.parts()[part])["layers"]:
            path = (destination / layer["annotations"][FILE_PATH]).resolve()
            if not path.is_relative_to(destination.resolve()):
                raise EdgeshipError(f"{self.folder} names the file {path}, outside its own folder. Do not use it.")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.blob(layer), path)

    def add_part(self, name: str, root: Path, annotations: Mapping[str, str], files: Sequence[Path] = ()) -> Descriptor:
        """Stores `files`, or else all under `root`, as one ModelPack artifact."""
        layers = [self._add_file(path, path.relative_to(root).as_posix()) for path in files or files_under(root)]
        config = {
            "descriptor": {"name": name},
            "config": {},
            "modelfs": {"type": "layers", "diffIds": [layer["digest"] for layer in layers]},
        }
        described = {"annotations": {PART: name, **annotations}}
        body = {"artifactType": MODEL, "config": self._add_json(MODEL_CONFIG, config), "layers": layers, **described}
        # Only the manifest states the artifact type: skopeo 1.9 would drop it from the index, changing the digest.
        return self._add_json(MANIFEST, {"schemaVersion": 2, "mediaType": MANIFEST, **body}) | described

    def finish(self, parts: Sequence[Descriptor], annotations: Mapping[str, str]) -> str:
        """Returns the release's digest."""
        root = self._add_json(
            INDEX, {"schemaVersion": 2, "mediaType": INDEX, "manifests": parts, "annotations": annotations}
        )
        tagged = root | {"annotations": {"org.opencontainers.image.ref.name": TAG}}
        (self.folder / "index.json").write_text(
            json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": [tagged]})
        )
        (self.folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
        return root["digest"]

    def _path(self, digest: str) -> Path:
        if not re.fullmatch("sha256:[0-9a-f]{64}", digest):
            raise EdgeshipError(f"{self.folder} names the blob {digest!r}, which is not a SHA-256 digest.")
        return self.folder.joinpath("blobs", *digest.split(":"))

    def _new_blob(self, digest: str) -> Path:
        self._path(digest).parent.mkdir(parents=True, exist_ok=True)
        return self._path(digest)

    def _add_file(self, path: Path, name: str) -> Descriptor:
        digest = file_digest(path)
        shutil.copyfile(path, self._new_blob(digest))
        media_type = WEIGHT_CONFIG if path.suffix == ".json" else WEIGHT
        annotations = {FILE_PATH: name, TITLE: name}
        return {"mediaType": media_type, "digest": digest, "size": path.stat().st_size, "annotations": annotations}

    def _add_json(self, media_type: str, document: Mapping[str, Any]) -> Descriptor:
        content = json.dumps(document, sort_keys=True).encode()
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        self._new_blob(digest).write_bytes(content)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}


@contextmanager
def model_of(folder: Path) -> Iterator[Path]:
    """A model folder as it is, or the trainable model of a release."""
    if not Layout.is_one(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        Layout(folder).extract("model", Path(scratch))
        yield Path(scratch)
