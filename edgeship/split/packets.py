"""Datagrams that each carry an even sample of a whole frame's codes, and can be placed on their own."""

import itertools
import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import Size

VERSION = 1
LARGEST_DATAGRAM = 1200
HEADER = struct.Struct("!BIIHHH")
"""Version, the split's identity, frame number, frame height, frame width, packet index."""
CHECKSUM_BYTES = 4
OVERHEAD = HEADER.size + CHECKSUM_BYTES
GROUP = 8
"""This many codes fill whole bytes at any number of bits."""


class BadPacket(EdgeshipError):
    """Its message is the one word under which it is counted: `damaged` or `foreign`."""


class Packet(NamedTuple):
    frame: int
    frame_size: Size
    number: int
    payload: bytes

    def to_bytes(self, identity: int) -> bytes:
        body = HEADER.pack(VERSION, identity, self.frame, *self.frame_size, self.number) + self.payload
        return body + zlib.crc32(body).to_bytes(CHECKSUM_BYTES)

    @classmethod
    def parse(cls, datagram: bytes, identity: int) -> "Packet":
        body, checksum = datagram[:-CHECKSUM_BYTES], datagram[-CHECKSUM_BYTES:]
        if len(body) < HEADER.size or zlib.crc32(body) != int.from_bytes(checksum):
            raise BadPacket("damaged")
        version, sender_identity, frame, height, width, number = HEADER.unpack_from(body)
        if (version, sender_identity) != (VERSION, identity):
            raise BadPacket("foreign")
        return cls(frame, (height, width), number, bytes(body[HEADER.size :]))


@dataclass(frozen=True)
class Interleaving:
    """Code i of a frame goes to packet i mod `packets`, so a lost packet leaves every lost value its neighbours."""

    shape: tuple[int, ...]
    """Tiles, height, width, channels."""
    bits: int
    packets: int

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, shape: tuple[int, ...], bits: int, min_packets: int) -> "Interleaving":
        most_codes = (LARGEST_DATAGRAM - OVERHEAD) // bits * GROUP
        fewest = max(min_packets, math.ceil(math.prod(shape) / most_codes))
        # With a common factor, one packet would hold a whole channel or a whole column.
        row = shape[-2] * shape[-1]
        return cls(shape, bits, next(count for count in itertools.count(fewest) if math.gcd(count, row) == 1))

    @property
    def groups(self) -> int:
        return math.ceil(math.prod(self.shape) / (self.packets * GROUP))

    @property
    def payload_bytes(self) -> int:
        return self.groups * self.bits

    @property
    def frame_bytes(self) -> int:
        return self.packets * (self.payload_bytes + OVERHEAD)

    def payloads(self, codes: np.ndarray) -> list[bytes]:
        padded = np.resize(codes, (self.groups, GROUP, self.packets)).astype("<u8")
        words = np.ascontiguousarray((padded << self._shifts).sum(axis=1, dtype="<u8").T)
        return [row.tobytes() for row in words[..., None].view(np.uint8)[..., : self.bits].reshape(self.packets, -1)]

    def codes(self, payloads: Mapping[int, bytes]) -> tuple[np.ndarray, np.ndarray]:
        """From payloads by packet number to the codes, and which of them arrived."""
        numbers = list(payloads)
        octets = np.zeros((self.packets, self.groups, 8), np.uint8)
        octets[numbers, :, : self.bits] = np.frombuffer(b"".join(payloads.values()), np.uint8).reshape(
            len(numbers), -1, self.bits
        )
        words = np.ascontiguousarray(octets.view("<u8")[..., 0].T)
        codes = (words[:, None] >> self._shifts).astype(np.uint8) & (2**self.bits - 1)
        arrived = np.zeros(self.packets, bool)
        arrived[numbers] = True
        return self._as_frame(codes), self.mask(arrived)

    def mask(self, arrived: np.ndarray) -> np.ndarray:
        """From which packets arrived to which codes did."""
        return self._as_frame(np.tile(arrived, self.groups * GROUP))

    @property
    def _shifts(self) -> np.ndarray:
        return (np.arange(GROUP, dtype="<u8") * np.uint64(self.bits))[:, None]

    def _as_frame(self, padded: np.ndarray) -> np.ndarray:
        return padded.reshape(-1)[: math.prod(self.shape)].reshape(self.shape)
