"""Results as JSON lines, and as pictures on request."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

from edgeship.errors import listing
from edgeship.formats.folders import check_apart, check_same_kind, whole_file, whole_folder
from edgeship.formats.images import encode_jpeg
from edgeship.runtime.detector import Detector
from edgeship.runtime.drawing import draw
from edgeship.runtime.sources import Source

JSON_LINE, ANYTHING = re.compile(rb'\{"image":|\Z'), re.compile(b"")


@contextmanager
def result_lines(out: Path, source: Source | None) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Yields a function that writes one line. A damaged image costs no other its result, but fails the command."""
    with results_file(
        out, JSON_LINE if out.suffix.lower() != ".jsonl" else ANYTHING, source.files if source else ()
    ) as file:
        yield lambda line: file.write(json.dumps(line) + "\n")
    if source and source.unreadable:
        raise listing(f"{out} holds the results of every image but these:", source.unreadable)


@contextmanager
def results_file(out: Path, first_line: re.Pattern[bytes], inputs: Iterable[Path]) -> Iterator[TextIO]:
    """Replaces only a file that begins as these results do. A stream, such as /dev/stdout, is written as it is."""
    check_apart(out, inputs)
    check_same_kind(out, first_line)
    streams = out.exists() and not out.is_file()
    with nullcontext(out) if streams else whole_file(out) as path, path.open("w", encoding="utf-8") as file:
        yield file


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
