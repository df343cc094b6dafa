"""What every reader works with."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from edgeship.errors import EdgeshipError
from edgeship.formats.images import encode_jpeg
from edgeship.formats.text import decode
from edgeship.ingest.files import LARGEST_DATASET_LABELS, VIDEO_SUFFIXES, DataFiles
from edgeship.ingest.finder import ImageFinder
from edgeship.ingest.labels import Findings
from edgeship.ingest.names import folder_of
from edgeship.runtime.sources import Source

FRAME_QUALITY = 95
NOT_LABELS = "files in no known label format were passed over"


class Reading:
    def __init__(self, files: DataFiles, findings: Findings, scratch: Path) -> None:
        self.files, self.findings, self.finder = files, findings, ImageFinder(files, findings)
        self._scratch, self._extracted = scratch.absolute(), 0

    def extract(self, encoded: bytes) -> str:
        """Gives an image that has no file a temporary one."""
        self._extracted += 1
        (path := self._scratch / f"{self._extracted}.image").write_bytes(encoded)
        return str(path)

    def videos_in(self, folder: str) -> list[str]:
        return [name for name in self.files.with_suffix(*VIDEO_SUFFIXES) if folder_of(name) == folder]

    def frames_of(self, video: str, wanted: Collection[int] | None = None) -> dict[int, str]:
        """By their number, from 1."""
        return {
            origin["frame"]: self.extract(encode_jpeg(rgb, FRAME_QUALITY))
            for origin, rgb in Source(Path(self.files.path(video)))
            if wanted is None or origin["frame"] in wanted
        }

    def json(self, name: str) -> bytes:
        """As the UTF-8 that msgspec takes."""
        return decode(self.files.read(name, LARGEST_DATASET_LABELS)).encode()


def json_problem(error: msgspec.DecodeError | RecursionError, content: bytes) -> EdgeshipError:
    if isinstance(error, msgspec.ValidationError):
        return EdgeshipError(f"{error}. Correct that entry.")
    if isinstance(error, RecursionError):
        return EdgeshipError("is nested far more deeply than any labels are.")
    cause, _, place = str(error).partition(" (byte ")
    line = content.count(b"\n", 0, int(place[:-1]) if place else len(content)) + 1
    return EdgeshipError(f"is not valid JSON at line {line}: {cause.removeprefix('JSON is malformed: ')}.")
