"""Recognises the frames of a video among plain images, so that they can be kept in one split."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edgeship.ingest.checks import Checked
from edgeship.ingest.labels import Findings
from edgeship.ingest.names import folder_of, stem_of
from edgeship.settings import IngestSettings

ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png))?\.rf\.[0-9a-f]+$", re.IGNORECASE)
VIDEO_WORD = re.compile(r"frame|vid|clip|flight|seq|mp4|(?<![a-z])(mov|avi|mkv)(?![a-z])", re.IGNORECASE)
SMALLEST_UNNAMED_FRAME = 200
LEAST_LIKENESS = 0.6
"""Thumbnails of unrelated pictures correlate at about 0.1 to 0.4, and of neighbouring frames at over 0.9."""


def mark_frames(images: Sequence[Checked], settings: IngestSettings, findings: Findings) -> None:
    """A numbered series is a video if neighbours in it look alike. A camera numbers its stills too."""
    if {"val", "test"} <= {image.labelled.split for image in images}:  # No split is left to make.
        return
    series = defaultdict(list)
    for image in images:
        name = ROBOFLOW_SUFFIX.sub("", stem_of(image.labelled.shown_name))
        prefix = name.rstrip("0123456789")
        if image.labelled.video is None and 0 < len(name) - len(prefix) < 18:
            video = f"{folder_of(image.labelled.shown_name)}/{prefix}".strip("/")
            series[video].append((int(name[len(prefix) :]), image))
    for video, frames in series.items():
        frames.sort(key=lambda frame: frame[0])
        if settings.frames == "all" or (
            settings.frames == "detect" and _is_footage(video, [each for _, each in frames])
        ):
            for number, image in frames:
                image.labelled.video, image.labelled.frame = video.rstrip("-_. ") or "frames", number
            findings.note("numbered images were taken as frames of a video", f"{video}*", len(frames))


def _is_footage(name: str, frames: list[Checked]) -> bool:
    is_small = min(frames[0].stored.size) < SMALLEST_UNNAMED_FRAME
    if (
        len(frames) < 2
        or len({frame.stored.size for frame in frames}) > 1
        or (is_small and not VIDEO_WORD.search(name))
    ):
        return False
    pixels = np.frombuffer(b"".join(frame.stored.thumbnail for frame in frames), np.uint8).reshape(len(frames), -1)
    centred = pixels - pixels.mean(axis=1, keepdims=True, dtype=np.float32)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return bool(np.median(np.einsum("ij,ij->i", centred[1:], centred[:-1])) >= LEAST_LIKENESS)
