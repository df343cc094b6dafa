"""The ways of getting a frame's detections that the sweep compares: ours, the paper's, JPEG, and no link at all."""

import bisect
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cv2
import numpy as np

from edgeship.formats.images import encode_jpeg
from edgeship.formats.scores import JPEG, ON_DEVICE, OURS
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.framing import framing
from edgeship.split.baselines import BASELINES, Mosaic
from edgeship.split.channels import Channel
from edgeship.split.detector import SplitDetector
from edgeship.split.packets import OVERHEAD, Packet

Result = TypeVar("Result")
JPEG_DELIVERY = 0.99
"""The erasure code is just strong enough to bring this share of frames through the worst channel."""


@dataclass
class Transmission:
    """One frame, ready to send."""

    packets: int
    frame_bytes: int
    edge_seconds: float
    conceal: Callable[[np.ndarray], np.ndarray] | None = None
    """From which packets arrived to features, for the methods that send those."""
    deliver: Callable[[np.ndarray], Detections] | None = None
    """From which packets arrived to detections, for the others."""


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


class Transports:
    def __init__(self, detector: SplitDetector, baselines: Sequence[str], channels: Sequence[Channel]) -> None:
        self.detector, self.baselines, self.channels = detector, baselines, channels
        # At the threshold that a device would use: scoring's own leaves far more boxes to suppress.
        self._on_device = Detector(detector.spec, lambda image: detector.cloud(detector.edge(image)["features"]))
        self._source_packets = cache(self._fewest_arrivals)

    def __call__(self, rgb: np.ndarray) -> Iterator[tuple[str, Transmission]]:
        features, edge_seconds = timed(lambda: self.detector.features(rgb))
        ours = self._ours(rgb)
        yield OURS, ours
        mosaics, tiling_seconds = timed(lambda: [Mosaic.of(tile) for tile in features])
        for name in self.baselines:
            yield name, _paper(name, mosaics, edge_seconds + tiling_seconds)
        yield JPEG, self._jpeg(rgb, ours)
        found = self.detector.detect(features, rgb.shape[:2])
        yield ON_DEVICE, Transmission(0, 0, timed(lambda: self._on_device(rgb))[1], deliver=lambda arrived: found)

    def _ours(self, rgb: np.ndarray) -> Transmission:
        datagrams, seconds = timed(lambda: self.detector.encode(rgb))
        payloads = [Packet.parse(datagram, self.detector.split.identity).payload for datagram in datagrams]

        def conceal(arrived: np.ndarray) -> np.ndarray:
            return self.detector.conceal({at: payloads[at] for at in np.flatnonzero(arrived).tolist()}, rgb.shape[:2])

        return Transmission(len(datagrams), sum(map(len, datagrams)), seconds, conceal)

    def _jpeg(self, rgb: np.ndarray, like: Transmission) -> Transmission:
        """As many packets and bytes as ours, under an ideal erasure code: any `needed` of them rebuild the JPEG."""
        needed, size = self._source_packets(like.packets), rgb.shape[:2]
        room = needed * (like.frame_bytes // like.packets - OVERHEAD)
        layout = framing(self.detector.spec.plan, self.detector.input_size, size)
        scaled = layout.scaled(rgb)
        quality = bisect.bisect_right(range(1, 96), room, key=lambda quality: len(encode_jpeg(scaled, quality)))
        jpeg, seconds = timed(lambda: encode_jpeg(layout.scaled(rgb), max(1, quality)))
        tiles = layout.tiles_of(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
        found = self.detector.detect(np.concatenate([self.detector.edge(tile)["features"] for tile in tiles]), size)
        needed = needed if quality else len(jpeg) * needed // room + 1

        def deliver(arrived: np.ndarray) -> Detections:
            return found if arrived.sum() >= needed else Detections.empty()

        return Transmission(like.packets, like.frame_bytes, seconds, deliver=deliver)

    def _fewest_arrivals(self, packets: int) -> int:
        random = np.random.default_rng(0)
        counts = [[channel.arrivals(packets, random).sum() for _ in range(500)] for channel in self.channels]
        return max(1, int(np.quantile(counts, 1 - JPEG_DELIVERY, axis=1).min()))


def _paper(name: str, mosaics: Sequence[Mosaic], edge_seconds: float) -> Transmission:
    def conceal(arrived: np.ndarray) -> np.ndarray:
        return np.stack(list(map(BASELINES[name], mosaics, np.split(arrived, len(mosaics)))))

    return Transmission(len(mosaics) * mosaics[0].packets, len(mosaics) * mosaics[0].image.size, edge_seconds, conceal)
