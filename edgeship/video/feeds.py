"""The frames to track: all of a recording, or the newest of a camera or a stream."""

import re
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.runtime.sources import Source
from edgeship.terminal import say

USUAL_FPS, MOST_FPS = 25.0, 1000
LIVE = re.compile(r"[0-9]{1,3}|/dev/video[0-9]+|(rtsps?|rtmps?|https?|udp|tcp|srt)://.+")
SILENCE_MS = 5000
RECONNECT_SECONDS = 0.5


class Frame(NamedTuple):
    number: int
    """From 1. A live feed skips the numbers of the frames that were dropped or missed."""
    rgb: np.ndarray
    origin: dict[str, Any]
    """How a line of results names it."""


class Recording:
    is_live = False

    def __init__(self, path: Path, fps: float | None) -> None:
        self.source = Source(path)
        stated = (
            cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FPS) if self.source.is_video else 0
        )
        self.fps = fps or _believable(stated)

    def frames(self) -> Generator[Frame, None, None]:
        # A damaged frame keeps its number, so that the others keep theirs.
        places = (
            {}
            if self.source.is_video
            else {self.source.name_of(path): at for at, path in enumerate(self.source.files, 1)}
        )
        for origin, rgb in self.source:
            yield Frame(origin.get("frame") or places[origin["image"]], rgb, origin)


class LiveFeed:
    """Reads without pause and keeps only the newest frame, so a slow detector never falls behind. It has no end."""

    is_live = True

    def __init__(self, address: str, fps: float | None) -> None:
        self._address = address
        self._name = re.sub("://[^/]*@", "://", address).partition("?")[0]  # Cameras' addresses often hold a password.
        if not (capture := self._open()).isOpened():
            raise EdgeshipError(f"{self._name} cannot be opened. Check the address, and that nothing else holds it.")
        self._capture, self.fps = capture, fps or _believable(capture.get(cv2.CAP_PROP_FPS))
        self._newest: tuple[int, np.ndarray] | None = None
        self._arrived, self._stopped = threading.Condition(), threading.Event()

    def frames(self) -> Generator[Frame, None, None]:
        (reader := threading.Thread(target=self._read, daemon=True)).start()
        try:
            while True:
                with self._arrived:
                    number, bgr = self._arrived.wait_for(lambda: self._newest)  # type: ignore[misc]
                    self._newest = None
                yield Frame(number, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), {"image": self._name, "frame": number})
        finally:
            self._stopped.set()
            reader.join()

    def _open(self) -> cv2.VideoCapture:
        if "://" not in self._address:
            return cv2.VideoCapture(int(self._address) if self._address.isdigit() else self._address)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, SILENCE_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, SILENCE_MS]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, limits)

    def _read(self) -> None:
        number, last_seen = 0, time.monotonic()
        while not self._stopped.is_set():
            if (bgr := self._capture.read()[1]) is None:
                self._reconnect()
                number += int((time.monotonic() - last_seen) * self.fps)
                last_seen = time.monotonic()
                continue
            number, last_seen = number + 1, time.monotonic()
            with self._arrived:
                self._newest = number, bgr
                self._arrived.notify()
        self._capture.release()

    def _reconnect(self) -> None:
        say(f"Lost {self._name}. Reconnecting.")
        self._capture.release()
        while not self._capture.isOpened() and not self._stopped.wait(RECONNECT_SECONDS):
            self._capture = self._open()


def open_feed(source: str, fps: float | None) -> Recording | LiveFeed:
    is_recording = Path(source).is_file() or Path(source).is_dir() or not LIVE.fullmatch(source)
    return Recording(Path(source), fps) if is_recording else LiveFeed(source, fps)


def _believable(fps: float) -> float:
    return fps if 0 < fps <= MOST_FPS else USUAL_FPS
