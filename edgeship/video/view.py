"""The live view: the newest picture as motion JPEG, and a switch for detection."""

import ipaddress
import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.images import encode_jpeg

MOST_VIEWERS = 16
JPEG_QUALITY = 80
FRAMES_TIMED = 30


class LiveView(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        super().__init__((host, port), _Viewer)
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

    def state(self) -> dict[str, Any]:
        times = list(self.times)
        fps = (len(times) - 1) / (time.monotonic() - times[0]) if len(times) > 1 else 0.0
        return {"detecting": self.detecting, "objects": self.objects, "fps": fps}


class _Viewer(BaseHTTPRequestHandler):
    server: LiveView
    timeout = 30

    def do_GET(self) -> None:
        if not self._is_addressed_to_us():
            self.send_error(403)
        elif self.path == "/":
            self._answer("text/html", files("edgeship.video").joinpath("view.html").read_bytes())
        elif self.path == "/state":
            self._answer("application/json", json.dumps(self.server.state()).encode())
        elif self.path == "/feed" and self.server.viewers < MOST_VIEWERS:
            self._stream()
        else:
            self.send_error(503 if self.path == "/feed" else 404)

    def do_PUT(self) -> None:
        """A browser sends no PUT for another site's page without asking first, and is not told that it may."""
        if self._is_addressed_to_us() and self.path == "/state" and self.headers["Content-Length"] in ("2", "3"):
            self.server.detecting = self.rfile.read(int(self.headers["Content-Length"])) == b"on"
        self.do_GET()

    def log_message(self, *message: Any) -> None:
        pass

    def _is_addressed_to_us(self) -> bool:
        """A site can point its own name at loopback, and its page could then watch."""
        if not ipaddress.ip_address(str(self.server.server_address[0])).is_loopback:
            return True
        return urlsplit(f"//{self.headers['Host']}").hostname in ("localhost", self.server.server_address[0])

    def _answer(self, media_type: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def _stream(self) -> None:
        view = self.server
        with view.changed:
            view.viewers += 1
        with suppress(OSError):
            self._answer("multipart/x-mixed-replace; boundary=frame", b"--frame\r\n")
            while not view.ended:
                with view.changed:
                    view.changed.wait(1)
                if jpeg := view.jpeg:
                    self.wfile.write(b"Content-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n--frame\r\n")
        with view.changed:
            view.viewers -= 1


@contextmanager
def live_view(host: str, port: int) -> Iterator[LiveView]:
    try:
        view = LiveView(host, port)
    except OSError as error:
        raise EdgeshipError(
            f"The live view cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
    with view:
        threading.Thread(target=view.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield view
        finally:
            view.ended = True
            view.shutdown()
