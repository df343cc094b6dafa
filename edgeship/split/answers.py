"""The server's answer to a frame, in datagrams of the same form as the frame's own."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgeship.runtime.detections import Detections
from edgeship.split.packets import LARGEST_DATAGRAM, OVERHEAD, Packet

ROW = np.dtype([("xyxy", "<f4", 4), ("score", "<f4"), ("class_id", "<u2")])
ROWS_PER_DATAGRAM = (LARGEST_DATAGRAM - OVERHEAD) // ROW.itemsize
COPIES = 6
"""Answers cross the same lossy link. At 30% loss, all copies of a part go missing once in 1,400 times."""


def answer_identity(identity: int) -> int:
    """Differs from the split's own, so that an answer is never taken for a frame."""
    return identity ^ 0xFFFFFFFF


class Answer(NamedTuple):
    """Where a frame's packets state its size, an answer's state its parts and the packets that arrived."""

    frame: int
    arrived: int
    found: Detections

    def to_datagrams(self, identity: int) -> list[bytes]:
        rows = np.empty(len(self.found), ROW)
        rows["xyxy"], rows["score"], rows["class_id"] = self.found.xyxy, self.found.scores, self.found.class_ids
        parts = np.array_split(rows, max(1, math.ceil(len(rows) / ROWS_PER_DATAGRAM)))
        packets = [Packet(self.frame, (len(parts), self.arrived), at, part.tobytes()) for at, part in enumerate(parts)]
        return [packet.to_bytes(answer_identity(identity)) for packet in packets] * COPIES

    @classmethod
    def from_packets(cls, packets: Collection[Packet]) -> "Answer | None":
        """None while a part is missing: half an answer would pass for a frame with fewer objects."""
        if not packets or len(packets) != (first := min(packets)).frame_size[0]:
            return None
        rows = np.frombuffer(b"".join(packet.payload for packet in sorted(packets)), ROW)
        return cls(
            first.frame, first.frame_size[1], Detections(rows["xyxy"], rows["score"], rows["class_id"].astype(np.int64))
        )
