"""Results as JSON lines, and as pictures on request."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from edgeship.errors import EdgeshipError, listing
from edgeship.formats.folders import whole_file, whole_folder
from edgeship.formats.images import encode_jpeg
from edgeship.runtime.detector import Detector
from edgeship.runtime.drawing import draw
from edgeship.runtime.sources import Source


@contextmanager
def result_lines(out: Path, source: Source | None) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Yields a function that writes one line. A damaged image costs no other its result, but fails the command."""
    _check_replaceable(out)
    streams = out.exists() and not out.is_file()  # Such as /dev/stdout.
    with nullcontext(out) if streams else whole_file(out) as path, path.open("w", encoding="utf-8") as file:
        yield lambda line: file.write(json.dumps(line) + "\n")
    if source and source.unreadable:
        raise listing(f"{out} holds the results of every image but these:", source.unreadable)


def _check_replaceable(out: Path) -> None:
    if out.is_dir():
        raise EdgeshipError(f"{out} is a folder, but --out names a file, such as {out / 'detections.jsonl'}.")
    if out.is_file() and out.suffix.lower() != ".jsonl":
        with out.open("rb") as file:
            if not b'{"image":'.startswith(file.read(9)):
                raise EdgeshipError(f"{out} exists and does not hold results. Choose another --out, or move it.")


def detect_all(detector: Detector, source: Source, out: Path, pictures: Path | None) -> int:
    """Returns the number of frames."""
    count = 0
    with (
        result_lines(out, source) as write,
        whole_folder(pictures, source.path, out) if pictures else nullcontext() as folder,
    ):
        for origin, rgb in source:
            found, count = detector(rgb), count + 1
            write({**origin, "detections": found.to_json(detector.classes)})
            if folder:
                path = folder / (f"{count:06}.jpg" if "frame" in origin else f"{origin['image']}.jpg")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(encode_jpeg(draw(rgb, found, detector.classes)))
    return count
