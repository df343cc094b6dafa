"""The OCI documents of a release, in ModelPack's media types."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Any, Protocol

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from edgeship.errors import EdgeshipError
from edgeship.formats.record import Frozen

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
MODEL = "application/vnd.cncf.model.manifest.v1+json"
MODEL_CONFIG = "application/vnd.cncf.model.config.v1+json"
WEIGHT = "application/vnd.cncf.model.weight.v1.raw"
WEIGHT_CONFIG = "application/vnd.cncf.model.weight.config.v1.raw"
FILE_PATH = "org.cncf.model.filepath"
TITLE = "org.opencontainers.image.title"
TAG_NAME = "org.opencontainers.image.ref.name"
PART, VERDICT, MODEL_DIGEST, DATA_DIGEST = (f"io.edgeship.{name}" for name in ("part", "verdict", "model", "data"))
DIGEST_PATTERN = "sha256:[0-9a-f]{64}"
LARGEST_DOCUMENT = 4 << 20


class _Json(Frozen):
    model_config = ConfigDict(extra="ignore", alias_generator=to_camel, validate_by_name=True)


class Descriptor(_Json):
    media_type: str
    digest: Annotated[str, Field(pattern=f"^{DIGEST_PATTERN}$")]
    size: int = Field(ge=0)
    annotations: dict[str, str] = {}

    @classmethod
    def of(cls, content: bytes, media_type: str, **more: Any) -> "Descriptor":
        return cls(media_type=media_type, digest=digest_of(content), size=len(content), **more)


class Document(_Json):
    """An index, which has `manifests`, or a manifest, which has a `config` and `layers`."""

    schema_version: int
    media_type: str = ""
    artifact_type: str = ""
    manifests: tuple[Descriptor, ...] = ()
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()
    annotations: dict[str, str] = {}

    @classmethod
    def parse(cls, content: bytes, where: object) -> "Document":
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            raise EdgeshipError(f"{where} holds a damaged OCI manifest. Copy or push the release again.") from None

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_defaults=True).encode()

    @property
    def blobs(self) -> tuple[Descriptor, ...]:
        return (self.config, *self.layers) if self.config else self.layers


class Store(Protocol):
    """A release folder or a registry's repository. What it returns is not yet verified."""

    def manifest(self, tag_or_digest: str) -> bytes | None: ...

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]: ...


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()
