"""Models of a lossy link. Each says which of a frame's packets arrive."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from edgeship.errors import EdgeshipError

LARGEST_TRACE = 64 << 20
ZERO_DECIMALS = re.compile(r"\.0+(?:[eE]\+?0+)?(?!\d)")


class Channel(Protocol):
    @property
    def loss(self) -> float: ...

    def arrivals(self, packets: int, random: np.random.Generator) -> np.ndarray:
        """With equal generators, the answer for fewer packets is the start of the answer for more."""


@dataclass(frozen=True)
class Independent:
    loss: float

    def arrivals(self, packets: int, random: np.random.Generator) -> np.ndarray:
        return random.random(packets) >= self.loss


@dataclass(frozen=True)
class Bursts:
    """Gilbert-Elliott: a good state that loses nothing, and a bad one that loses all."""

    loss: float
    mean_length: float

    def __post_init__(self) -> None:
        if self.mean_length < (shortest := self.loss / (1 - self.loss)):
            raise EdgeshipError(
                f"Losing {self.loss:.0%} takes bursts of at least {shortest:.1f} packets, not {self.mean_length:g}. "
                "Raise robustness.burst_length."
            )

    def arrivals(self, packets: int, random: np.random.Generator) -> np.ndarray:
        after_loss, after_arrival = 1 - 1 / self.mean_length, self.loss / (self.mean_length * (1 - self.loss))
        arrived, chance_of_loss = [], self.loss
        for draw in random.random(packets).tolist():
            arrived.append(draw >= chance_of_loss)
            chance_of_loss = after_arrival if arrived[-1] else after_loss
        return np.array(arrived, bool)


@dataclass(frozen=True, eq=False)
class Trace:
    """A recording. Each frame takes a stretch of it, from a random start."""

    arrived: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Trace":
        if path.stat().st_size > LARGEST_TRACE:
            raise EdgeshipError(f"{path} is over {LARGEST_TRACE >> 20} MB. Use a part of the trace.")
        text = ZERO_DECIMALS.sub("", path.read_text(encoding="utf-8-sig", errors="replace"))
        first = re.search(r'^[ \t,;"]*\d', text, re.MULTILINE)
        start = first.start() if first else 0  # Lines above are a title or a header.
        if stray := re.compile(r'[^01\s,;"]').search(text, start):
            line = text.count("\n", 0, stray.start()) + 1
            raise EdgeshipError(
                f"{path} line {line}: found {stray[0]!r}, but a trace is UTF-8 text of 1 (arrived) and 0 (lost)."
            )
        if not first:
            raise EdgeshipError(f"{path} holds no packets. Write 1 (arrived) or 0 (lost) for each.")
        return cls(np.frombuffer(re.sub("[^01]", "", text[start:]).encode(), np.uint8) == ord("1"))

    @property
    def loss(self) -> float:
        return 1 - float(self.arrived.mean())

    def arrivals(self, packets: int, random: np.random.Generator) -> np.ndarray:
        return self.arrived.take(random.integers(len(self.arrived)) + np.arange(packets), mode="wrap")
