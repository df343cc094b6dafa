"""The live view: the newest picture as motion JPEG, and a switch for detection."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

import numpy as np

from edgeship.formats.images import encode_jpeg
from edgeship.video.serving import Handler, Server

MOST_VIEWERS = 16
JPEG_QUALITY = 80
FRAMES_TIMED = 30


class LiveView(Server):
    def __init__(self, host: str, port: int) -> None:
        super().__init__(host, port, _Viewer)
        self.detecting, self.ended, self.objects = True, False, 0
        self.times: deque[float] = deque(maxlen=FRAMES_TIMED)
        self.jpeg, self.changed, self.viewers = b"", threading.Condition(), 0

    def show(self, draw: Callable[[], np.ndarray], objects: int) -> None:
        """Draws nothing while no one is watching."""
        self.times.append(time.monotonic())
        self.objects = objects
        if self.viewers:
            jpeg = encode_jpeg(draw(), JPEG_QUALITY)
            with self.changed:
                self.jpeg = jpeg
                self.changed.notify_all()

    def shutdown(self) -> None:
        self.ended = True
        super().shutdown()

    def state(self) -> dict[str, Any]:
        times = list(self.times)
        fps = (len(times) - 1) / (time.monotonic() - times[0]) if len(times) > 1 else 0.0
        return {"detecting": self.detecting, "objects": self.objects, "fps": fps}


class _Viewer(Handler):
    server: LiveView

    def do_GET(self) -> None:
        if self.path == "/":
            self.answer("text/html", files("edgeship.video").joinpath("view.html").read_bytes())
        elif self.path == "/state":
            self.answer("application/json", json.dumps(self.server.state()).encode())
        elif self.path == "/feed" and self.server.viewers < MOST_VIEWERS:
            self._stream()
        else:
            self.send_error(503 if self.path == "/feed" else 404)

    def do_PUT(self) -> None:
        """A browser sends no PUT for another site's page without asking first, and is not told that it may."""
        if self.path == "/state" and self.headers["Content-Length"] in ("2", "3"):
            self.server.detecting = self.rfile.read(int(self.headers["Content-Length"])) == b"on"
        self.do_GET()

    def _stream(self) -> None:
        view = self.server
        with view.changed:
            view.viewers += 1
        with suppress(OSError):
            self.answer("multipart/x-mixed-replace; boundary=frame", b"--frame\r\n", whole=False)
            while not view.ended:
                with view.changed:
                    view.changed.wait(1)
                if jpeg := view.jpeg:
                    self.wfile.write(b"Content-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n--frame\r\n")
        with view.changed:
            view.viewers -= 1
