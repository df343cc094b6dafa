"""The device's side of split inference: sends frames, and pairs each with its answer."""

import select
import socket
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from edgeship.runtime.sources import Picture
from edgeship.split.answers import Answer, answer_identity
from edgeship.split.detector import SplitDetector
from edgeship.split.packets import BadPacket, Packet
from edgeship.split.udp import LARGEST_UDP

MOST_PACKETS_IN_FLIGHT = 256
"""Keeps a sender from filling the server's socket while that decodes."""
PACKETS_PER_BURST = 64
PAUSE_BETWEEN_BURSTS = 0.001


@dataclass
class Sent:
    origin: dict[str, Any]
    packets: int
    size: int
    due: float
    parts: set[Packet] = field(default_factory=set)

    @property
    def answer(self) -> Answer | None:
        return Answer.from_packets(self.parts)

    def to_json(self, classes: Sequence[str]) -> dict[str, Any]:
        """A lost frame has no list of detections, so that it cannot pass for an empty scene."""
        answer = self.answer
        link = {
            "lost": answer is None,
            "bytes": self.size,
            "packets": self.packets,
            "arrived": answer and answer.arrived,
        }
        return {**self.origin, "detections": answer and answer.found.to_json(classes), **link}


def send_frames(
    detector: SplitDetector, pictures: Iterable[Picture], link: socket.socket, timeout: float
) -> Iterator[Sent]:
    """Yields the frames in order, each when its answer is in or `timeout` has passed. Later ones go out meanwhile."""
    numbered: dict[int, Sent] = {}
    order: deque[int] = deque()

    def oldest() -> Sent:
        frame = numbered[order[0]]
        while frame.answer is None and _receive(link, detector.split.identity, numbered, frame.due):
            pass
        return numbered.pop(order.popleft())

    for picture in pictures:
        datagrams = detector.encode(picture.rgb)
        _send(link, datagrams)
        order.append(Packet.parse(datagrams[0], detector.split.identity).frame)
        numbered[order[-1]] = Sent(picture.origin, len(datagrams), sum(map(len, datagrams)), time.monotonic() + timeout)
        while _receive(link, detector.split.identity, numbered, until=0):
            pass
        while order and (
            numbered[order[0]].answer or sum(each.packets for each in numbered.values()) > MOST_PACKETS_IN_FLIGHT
        ):
            yield oldest()
    while order:
        yield oldest()


def _send(link: socket.socket, datagrams: list[bytes]) -> None:
    for count, datagram in enumerate(datagrams, 1):
        with suppress(OSError):  # A link that is down loses packets, like any other.
            link.send(datagram)
        if count % PACKETS_PER_BURST == 0:
            time.sleep(PAUSE_BETWEEN_BURSTS)


def _receive(link: socket.socket, identity: int, numbered: dict[int, Sent], until: float) -> bool:
    """Files one datagram. False if none came in time."""
    if not select.select([link], [], [], max(0, until - time.monotonic()))[0]:
        return False
    with suppress(OSError, BadPacket):
        packet = Packet.parse(link.recv(LARGEST_UDP), answer_identity(identity))
        if packet.frame in numbered:
            numbered[packet.frame].parts.add(packet)
    return True
