"""`edgeship track`: from frames, or from a file of detections, to MOTChallenge rows and what shows them."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from edgeship.errors import EdgeshipError, listing
from edgeship.formats.folders import check_apart, whole_file
from edgeship.formats.mot import mot_rows, read_mot
from edgeship.runtime.detections import Detections
from edgeship.runtime.drawing import draw_boxes
from edgeship.runtime.results import results_file
from edgeship.runtime.sources import FRAMES_AHEAD
from edgeship.terminal import say
from edgeship.video.camera import Stabiliser
from edgeship.video.cascade import Cascade
from edgeship.video.feeds import LiveFeed, Recording
from edgeship.video.flight_report import FlightReport
from edgeship.video.follower import Follower
from edgeship.video.tracker import Tracker, Tracks
from edgeship.video.view import LiveView

OUR_ROW = re.compile(rb"\d+,\d+(,-?\d+\.\d\d){4},-?\d+\.\d{3},-1,-1,-1\n|\Z")


@dataclass(frozen=True)
class Outputs:
    rows: Path
    video: Path | None = None
    report: Path | None = None
    view: tuple[str, int] | None = None
    stabilise: bool = False


def track_detections(detections: Path, tracker: Tracker, out: Path) -> None:
    by_frame, last = read_mot(detections), 0
    with results_file(out, OUR_ROW, [detections]) as file:
        for number, rows in by_frame.items():
            # In a gap the tracks are carried, and after the longest memory nothing is left to do.
            for empty in range(last + 1, min(number, last + 2 + int(tracker.settings.memory_seconds * tracker.fps))):
                _write(file, empty, tracker.update(Detections.empty()))
            _write(file, number, tracker.update(Detections(rows[:, 1:5], rows[:, 5], np.zeros(len(rows), int))))
            last = number
    say(f"Tracked {last} frames. Wrote {out}.")


def track_feed(follower: Follower, feed: Recording | LiveFeed, outputs: Outputs) -> None:
    """Ctrl-C ends it with whole files, since a live feed has no other end."""
    stabiliser = Stabiliser(feed.fps)
    inputs, last, count, started = feed.source.files if isinstance(feed, Recording) else [], 0, 0, time.monotonic()
    with ExitStack() as stack:
        file = stack.enter_context(results_file(outputs.rows, OUR_ROW, inputs))
        write_picture = stack.enter_context(_video_file(outputs.video, feed.fps, *inputs)) if outputs.video else None
        report = (
            stack.enter_context(_report_file(outputs.report, follower.classes, feed.fps)) if outputs.report else None
        )
        if view := stack.enter_context(LiveView(*outputs.view).in_background()) if outputs.view else None:
            say(f"Watch at {view.url}")
        if feed.is_live or view:
            stack.enter_context(suppress(KeyboardInterrupt))
        for number, rgb, _ in stack.enter_context(closing(feed.frames())):
            tracks, motion = follower(rgb, number - last, detect=view is None or view.detecting)
            last, count = number, count + 1
            _write(file, number, tracks)
            draw = partial(_annotated, rgb, tracks, follower.classes)
            if outputs.stabilise and motion is not None:
                draw = partial(np.asarray, stabiliser.update(draw(), motion))
            if report:
                report.update(number, rgb, tracks, follower.tracker.remembered_ids)
            if write_picture:
                write_picture(draw)
            if view:
                view.show(draw, len(tracks.ids))
                time.sleep(0 if feed.is_live else max(0, started + number / feed.fps - time.monotonic()))
    say(f"Tracked {count} frames, {count / (time.monotonic() - started):.0f} a second. Wrote {outputs.rows}.")
    if isinstance(cascade := follower.detector, Cascade) and cascade.macs:
        ours, whole = cascade.macs / count / 1e6, cascade.whole_frame_macs / count / 1e6
        say(f"The cascade took {ours:.0f} million multiply-adds a frame, where whole frames take {whole:.0f}.")
    if isinstance(feed, Recording) and feed.source.unreadable:
        raise listing("These frames were passed over:", feed.source.unreadable)


def _write(file: TextIO, frame: int, tracks: Tracks) -> None:
    file.write(mot_rows(frame, tracks.ids, tracks.boxes.xyxy, tracks.boxes.scores))


def _annotated(rgb: np.ndarray, tracks: Tracks, classes: list[str]) -> np.ndarray:
    captions = [f"{id_} {classes[class_id]}" for id_, class_id in zip(tracks.ids, tracks.boxes.class_ids, strict=True)]
    return draw_boxes(rgb, tracks.boxes.xyxy, captions, tracks.ids)


@contextmanager
def _report_file(out: Path, classes: list[str], fps: float) -> Iterator[FlightReport]:
    if out.suffix.lower() != ".html":
        raise EdgeshipError(f"--report is {out}, but must end in .html.")
    with whole_file(out) as path, path.open("w", encoding="utf-8") as page:
        yield (report := FlightReport(page, classes, fps))
        report.finish()


@contextmanager
def _video_file(out: Path, fps: float, *inputs: Path) -> Iterator[Callable[[Callable[[], np.ndarray]], None]]:
    """Yields a function that has a picture drawn and encoded while the next frame is tracked."""
    check_apart(out, inputs)
    if out.suffix.lower() not in (".mp4", ".avi", ".mkv"):
        raise EdgeshipError(f"--video is {out}, but must end in .mp4, .avi or .mkv.")
    writer, size = cv2.VideoWriter(), None

    def encode(draw: Callable[[], np.ndarray]) -> None:
        nonlocal size
        bgr = cv2.cvtColor(draw(), cv2.COLOR_RGB2BGR)
        if size is None and not writer.open(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, size := bgr.shape[1::-1]):
            raise EdgeshipError(f"{out} cannot be written. Check its folder, and that there is room.")
        writer.write(bgr if bgr.shape[1::-1] == size else cv2.resize(bgr, size))

    def write(draw: Callable[[], np.ndarray]) -> None:
        pending.append(pool.submit(encode, draw))
        if len(pending) > FRAMES_AHEAD:
            pending.popleft().result()

    pending: deque[Future[None]] = deque()
    with whole_file(out, keep_suffix=True) as path, ExitStack() as stack:
        stack.callback(writer.release)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        yield write
        for each in pending:
            each.result()
