"""`edgeship track`: from frames, or from a file of detections, to MOTChallenge rows and what shows them."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from edgeship.errors import EdgeshipError, listing
from edgeship.formats.folders import whole_file
from edgeship.formats.mot import mot_rows, read_mot
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.drawing import draw_boxes
from edgeship.terminal import say
from edgeship.video.camera import CameraMotion, Stabiliser
from edgeship.video.feeds import LiveFeed, Recording
from edgeship.video.flight_report import FlightReport
from edgeship.video.tracker import Tracker, TrackerSettings, Tracks
from edgeship.video.view import live_view

WEAKEST_SHARE = 0.4
"""Of an engine's threshold. Detections down to this may continue a track."""
ENGINE_STRONG_SCORE = 0.7
"""An engine's score is the overlap that it expects with the object, which is rarely near 1."""
OUR_ROW = re.compile(rb"(\d+,\d+(,-?\d+\.\d\d){4},-?\d+\.\d{3},-1,-1,-1\n)?")


@dataclass(frozen=True)
class Outputs:
    rows: Path
    video: Path | None = None
    report: Path | None = None
    view: tuple[str, int] | None = None
    stabilise: bool = False


def track_detections(detections: Path, fps: float, out: Path, min_score: float | None = None) -> None:
    by_frame = read_mot(detections)
    tracker, last = Tracker(fps, TrackerSettings(weak_score=min(min_score, 0.99)) if min_score is not None else None), 0
    with _rows_file(out, detections) as file:
        for number, rows in by_frame.items():
            # In a gap the tracks are carried, and after the longest memory nothing is left to do.
            for empty in range(last + 1, min(number, last + 2 + int(tracker.settings.memory_seconds * fps))):
                _write(file, empty, tracker.update(Detections.empty()))
            _write(file, number, tracker.update(Detections(rows[:, 1:5], rows[:, 5], np.zeros(len(rows), int))))
            last = number
    say(f"Tracked {last} frames. Wrote {out}.")


def engine_tracker(detector: Detector, fps: float) -> tuple[Detector, Tracker]:
    """The detector again, with a threshold low enough for the weak detections, and a tracker for its scores."""
    threshold = detector.decoder.min_score
    settings = TrackerSettings(weak_score=threshold, strong_score=max(ENGINE_STRONG_SCORE, threshold + 0.1))
    return Detector(detector.spec, detector.runner, WEAKEST_SHARE * threshold), Tracker(fps, settings)


def track_feed(detector: Detector, feed: Recording | LiveFeed, outputs: Outputs, compensate: bool = True) -> None:
    """Ctrl-C ends it with whole files, since a live feed has no other end."""
    (detector, tracker), camera, stabiliser = engine_tracker(detector, feed.fps), CameraMotion(), Stabiliser(feed.fps)
    inputs, last, count, started = feed.source.files if isinstance(feed, Recording) else [], 0, 0, time.monotonic()
    with ExitStack() as stack:
        file = stack.enter_context(_rows_file(outputs.rows, *inputs))
        write_picture = stack.enter_context(_video_file(outputs.video, feed.fps, *inputs)) if outputs.video else None
        report = (
            stack.enter_context(_report_file(outputs.report, detector.classes, feed.fps)) if outputs.report else None
        )
        if view := stack.enter_context(live_view(*outputs.view)) if outputs.view else None:
            say(f"Watch at http://{view.server_address[0]!s}:{view.server_port}/")
        if feed.is_live or view:
            stack.enter_context(suppress(KeyboardInterrupt))
        for number, rgb in stack.enter_context(closing(feed.frames())):
            motion = camera.update(rgb) if compensate or outputs.stabilise else None
            found = detector(rgb) if view is None or view.detecting else Detections.empty()
            tracks = tracker.update(found, motion if compensate else None, number - last)
            last, count = number, count + 1
            _write(file, number, tracks)
            draw = partial(_annotated, rgb, tracks, detector.classes)
            if outputs.stabilise and motion is not None:
                draw = partial(np.asarray, stabiliser.update(draw(), motion))
            if report:
                report.update(number, rgb, tracks, tracker.remembered_ids)
            if write_picture:
                write_picture(draw())
            if view:
                view.show(draw, len(tracks.ids))
                time.sleep(0 if feed.is_live else max(0, started + number / feed.fps - time.monotonic()))
    say(f"Tracked {count} frames, {count / (time.monotonic() - started):.0f} a second. Wrote {outputs.rows}.")
    if isinstance(feed, Recording) and feed.source.unreadable:
        raise listing("These frames were passed over:", feed.source.unreadable)


def _write(file: TextIO, frame: int, tracks: Tracks) -> None:
    file.write(mot_rows(frame, tracks.ids, tracks.boxes.xyxy, tracks.boxes.scores))


def _annotated(rgb: np.ndarray, tracks: Tracks, classes: list[str]) -> np.ndarray:
    captions = [f"{id_} {classes[class_id]}" for id_, class_id in zip(tracks.ids, tracks.boxes.class_ids, strict=True)]
    return draw_boxes(rgb, tracks.boxes.xyxy, captions, tracks.ids)


def _check_apart(out: Path, *inputs: Path) -> None:
    if out.is_dir() or (out.exists() and any(out.samefile(path) for path in inputs)):
        raise EdgeshipError(f"{out} is a folder or an input, and cannot be written. Choose another name.")


@contextmanager
def _rows_file(out: Path, *inputs: Path) -> Iterator[TextIO]:
    _check_apart(out, *inputs)
    if out.is_file():
        with out.open("rb") as earlier:
            if not OUR_ROW.fullmatch(earlier.readline(200)):
                raise EdgeshipError(f"{out} exists and does not hold tracks. Choose another --out, or move it.")
    with whole_file(out) as path, path.open("w") as file:
        yield file


@contextmanager
def _report_file(out: Path, classes: list[str], fps: float) -> Iterator[FlightReport]:
    if out.suffix.lower() != ".html":
        raise EdgeshipError(f"--report is {out}, but must end in .html.")
    with whole_file(out) as path, path.open("w", encoding="utf-8") as page:
        yield (report := FlightReport(page, classes, fps))
        report.finish()


@contextmanager
def _video_file(out: Path, fps: float, *inputs: Path) -> Iterator[Callable[[np.ndarray], None]]:
    _check_apart(out, *inputs)
    if out.suffix.lower() not in (".mp4", ".avi", ".mkv"):
        raise EdgeshipError(f"--video is {out}, but must end in .mp4, .avi or .mkv.")
    writer, size = cv2.VideoWriter(), None

    def write(rgb: np.ndarray) -> None:
        nonlocal size
        if size is None and not writer.open(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, size := rgb.shape[1::-1]):
            raise EdgeshipError(f"{out} cannot be written. Check its folder, and that there is room.")
        writer.write(cv2.cvtColor(cv2.resize(rgb, size), cv2.COLOR_RGB2BGR))

    with whole_file(out, keep_suffix=True) as path:
        try:
            yield write
        finally:
            writer.release()
