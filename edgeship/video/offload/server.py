"""The server's side: it puts a parcel's regions back in their frame, and detects there."""

import json
import threading

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import ModelSpec
from edgeship.runtime.framing import PADDING, enlarge
from edgeship.runtime.region_detector import RegionDetector
from edgeship.video.offload.parcel import MOST_BYTES, Parcel
from edgeship.video.serving import Handler, Server

FAINTEST_ANSWER = 0.05
"""A faint detection can still confirm one of the device's."""


class RegionServer:
    """In this process. Over a network, `Remote` takes its place."""

    def __init__(self, detector: RegionDetector) -> None:
        self._detector, self._busy = detector.down_to(FAINTEST_ANSWER), threading.Lock()

    def spec(self) -> ModelSpec:
        return self._detector.whole.spec

    def answer(self, message: bytes) -> list[dict]:
        """Detections as in a line of results, in the frame's pixels."""
        with self._busy:
            parcel = Parcel.from_bytes(message)
            layout = self._detector.whole.framing(parcel.frame_size)
            scaled = np.full((*layout.scaled_size, 3), PADDING, np.uint8)
            places = (parcel.regions.boxes * layout.scale_xyxy).round().astype(int).tolist()
            for at in np.argsort(parcel.scales):  # Where regions overlap, the sharpest shows.
                (x0, y0, x1, y1), (left, top, right, bottom) = places[at], parcel.rows["in_atlas"][at]
                if x1 > x0 and y1 > y0:
                    scaled[y0:y1, x0:x1] = enlarge(parcel.atlas[top:bottom, left:right], (y1 - y0, x1 - x0))
            return self._detector.in_scaled(scaled, layout, parcel.regions)[0].to_json(self.spec().classes)


class HttpServer(Server):
    def __init__(self, regions: RegionServer, host: str, port: int) -> None:
        super().__init__(host, port, _Device)
        self.regions = regions


class _Device(Handler):
    server: HttpServer
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.answer("application/json", self.server.regions.spec().model_dump_json().encode())

    def do_PUT(self) -> None:
        length = self.headers.get("Content-Length", "")[:12]
        if not length.isdecimal() or int(length) > MOST_BYTES:
            self.send_error(413)
            return
        try:
            self.answer(
                "application/json", json.dumps(self.server.regions.answer(self.rfile.read(int(length)))).encode()
            )
        except EdgeshipError as error:
            self.send_error(400, explain=str(error))
