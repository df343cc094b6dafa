"""The server of split inference: gathers each sender's packets into frames, and answers with detections."""

import select
import socket
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from edgeship.formats.model import Size
from edgeship.split.answers import Answer
from edgeship.split.detector import SplitDetector
from edgeship.split.udp import LARGEST_UDP

MOST_WAITING_BYTES = 64 << 20
BOOKKEEPING_BYTES = 400
"""About what Python spends on holding one packet."""
REMEMBERED_FRAMES = 16384
READS_PER_TURN = 4096
FrameKey = tuple[Any, int]
"""The sender's address and the frame's number."""


@dataclass
class Frame:
    size: Size
    packets: int
    due: float
    payloads: dict[int, bytes] = field(default_factory=dict)
    held_bytes: int = 0


class Gatherer:
    """Holds frames until they are whole or due. It has no socket and no clock of its own."""

    def __init__(self, detector: SplitDetector, deadline: float) -> None:
        self.detector, self.deadline = detector, deadline
        self.held_bytes = 0
        self._waiting: OrderedDict[FrameKey, Frame] = OrderedDict()
        self._closed: OrderedDict[FrameKey, None] = OrderedDict()

    def add(self, datagram: bytes, sender: Any, now: float) -> None:
        if (packet := self.detector.accept(datagram)) is None:
            return
        key, cost = (sender, packet.frame), len(packet.payload) + BOOKKEEPING_BYTES
        packets = self.detector.interleaving(packet.frame_size).packets
        frame = self._waiting.get(key) or Frame(packet.frame_size, packets, now + self.deadline)
        faults = {
            "late": key in self._closed,
            "stray": frame.size != packet.frame_size,
            "duplicate": packet.number in frame.payloads,
            "overflow": self.held_bytes + cost > MOST_WAITING_BYTES,
        }
        if fault := next((name for name, found in faults.items() if found), None):
            self.detector.skipped[fault] += 1
            return
        self.detector.skipped["reordered"] += packet.number < next(reversed(frame.payloads), 0)
        frame.payloads[packet.number] = packet.payload
        frame.held_bytes += cost
        self.held_bytes += cost
        self._waiting[key] = frame
        if len(frame.payloads) == frame.packets:
            frame.due = min(frame.due, now)

    def next_due(self) -> float | None:
        return min((frame.due for frame in self._waiting.values()), default=None)

    def take_due(self, now: float) -> tuple[FrameKey, Frame] | None:
        key = next((key for key, frame in self._waiting.items() if frame.due <= now), None)
        if key is None:
            return None
        self._closed[key] = None
        if len(self._closed) > REMEMBERED_FRAMES:
            self._closed.popitem(last=False)
        self.held_bytes -= self._waiting[key].held_bytes
        return key, self._waiting.pop(key)


class Server:
    def __init__(self, detector: SplitDetector, link: socket.socket, deadline: float) -> None:
        self.detector, self.link, self.gatherer = detector, link, Gatherer(detector, deadline)
        self.frames = 0
        # Loading now keeps it out of the first frame's time, and a damaged split fails before anyone sends.
        _ = detector.concealer, detector.cloud

    def turn(self, patience: float = 1.0) -> None:
        """Reads what has arrived, then answers at most one frame, so that reading never falls far behind."""
        due = self.gatherer.next_due()
        wait = patience if due is None else max(0, due - time.monotonic())
        for _ in range(READS_PER_TURN):
            if not select.select([self.link], [], [], wait)[0]:
                break
            self.gatherer.add(*self.link.recvfrom(LARGEST_UDP), time.monotonic())
            wait = 0
        if taken := self.gatherer.take_due(time.monotonic()):
            self._answer(*taken)

    def _answer(self, key: FrameKey, frame: Frame) -> None:
        sender, number = key
        found = self.detector.detect(self.detector.conceal(frame.payloads, frame.size), frame.size)
        self.frames += 1
        try:
            for datagram in Answer(number, len(frame.payloads), found).to_datagrams(self.detector.split.identity):
                self.link.sendto(datagram, sender)
        except OSError:  # One sender that is out of reach must not stop the others.
            self.detector.skipped["unanswered"] += 1
