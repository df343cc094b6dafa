"""From the regions that a policy wishes for to a parcel that fits the budgets."""

import bisect
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import ModelSpec, Size
from edgeship.runtime.framing import framing
from edgeship.runtime.regions import Regions
from edgeship.video.offload.climb import climb
from edgeship.video.offload.parcel import MOST_BYTES, ROW, Parcel, sent_sizes

SCALES = 2 ** (np.arange(-12, 1) / 3)
"""Of the resolution at which the server's engine looks. The first is the paper's lower bound."""
PLANNED_QUALITY = 50
QUALITIES = (*range(4, 30, 2), *range(30, 95, 5))
FIXED_BYTES = 300
UTILITY_PER_BYTE = 1e-7
"""The paper's weight on cost: a megabyte must be worth a tenth of an object."""
WORTH_OF_DOUBLING = 0.03
"""Accuracy that twice the resolution adds even where the few validation images show none."""
TOLERATED_MISESTIMATE = 1.25
ATTEMPTS = 5


class Wish(NamedTuple):
    """Regions, and the objects that may be in them. The whole frame, if it is among them, comes last."""

    regions: Regions
    members: np.ndarray
    """Per object, its region."""
    worths: np.ndarray
    sides: np.ndarray
    """In frame pixels. NaN where the object's size is unknown."""


class Budget(NamedTuple):
    bytes: int
    server_share: float = 1.0
    """How much of the frame's area the server will look at."""


class Sharpness:
    """How well an engine sees an object, by the pixels along the object's side."""

    def __init__(self, spec: ModelSpec, frame_size: Size) -> None:
        self.scale = float(framing(spec.plan, spec.input_size, frame_size).scale_xyxy[0])
        if not spec.conversion or not spec.conversion.f1_by_side:
            raise EdgeshipError(f"The {spec.target} engine has no f1_by_side. Use a folder made by `edgeship convert`.")
        sides, f1 = np.transpose(spec.conversion.f1_by_side)
        self.usual_side = sides[-1] / self.scale
        self._octaves, self._f1 = np.log2([sides[0] / 4, *sides]), np.maximum.accumulate([0, *f1])

    def accuracy(self, sides: np.ndarray) -> np.ndarray:
        octaves = np.log2(np.maximum(sides, 1e-3))
        return np.interp(octaves, self._octaves, self._f1) + WORTH_OF_DOUBLING * (octaves - self._octaves[0]).clip(0)


class Planner:
    def __init__(self, quality: int = PLANNED_QUALITY) -> None:
        """Scales are chosen for JPEGs of `quality`. The quality then moves until the parcel just fits."""
        self._quality, self._bytes_per_pixel = quality, 0.2

    def options(self, wish: Wish, server: Sharpness) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per region and scale: the size as sent, the utility, and the costs in bytes and in the server's area.

        The first option is not to send the region.
        """
        scales = SCALES * min(1, server.scale)
        sizes = np.pad(sent_sizes(wish.regions, scales), ((0, 0), (1, 0), (0, 0)))
        pixels = sizes.prod(axis=2)
        real_scales = np.sqrt(pixels / wish.regions.areas[:, None]).clip(max=scales[-1])
        sides = np.nan_to_num(wish.sides, nan=server.usual_side)
        utility = np.zeros(pixels.shape)
        np.add.at(
            utility, wish.members, wish.worths[:, None] * server.accuracy(sides[:, None] * real_scales[wish.members])
        )
        costs = np.stack(
            [pixels * self._bytes_per_pixel + ROW.itemsize, np.broadcast_to(wish.regions.areas[:, None], pixels.shape)]
        )
        costs[..., 0] = 0
        return sizes, utility - UTILITY_PER_BYTE * costs[0], costs

    def sizes(self, wish: Wish, server: Sharpness, budget: Budget, frame_size: Size) -> np.ndarray:
        """Per region, its (width, height) as sent, or zeros."""
        sizes, utility, costs = self.options(wish, server)
        # The server never does more than the whole frame, however the regions overlap.
        area = budget.server_share * math.prod(frame_size) if budget.server_share < 1 else np.inf
        chosen = climb(utility, costs, np.array([budget.bytes - FIXED_BYTES, area]))
        if wish.regions.areas[-1:].sum() == math.prod(frame_size) <= area:
            chosen = _beside_the_whole(chosen, utility, costs[0, -1] <= budget.bytes - FIXED_BYTES)
        return sizes[np.arange(len(sizes)), chosen]

    def parcel(self, rgb: np.ndarray, wish: Wish, server: Sharpness, budget: Budget) -> tuple[Parcel, bytes] | None:
        """None if nothing fits."""
        budget = budget._replace(bytes=min(budget.bytes, MOST_BYTES))
        for attempt in range(ATTEMPTS):
            sizes = self.sizes(wish, server, budget, rgb.shape[:2])
            if not (sent := sizes[:, 0] > 0).any():
                return None
            parcel = Parcel.cut(rgb, wish.regions.take(sent), sizes[sent])
            encoded = cache(parcel.to_bytes)
            misestimate = self._learn(len(encoded(self._quality)) - parcel.rows.nbytes, sizes[sent].prod(axis=1).sum())
            if attempt == 0 and abs(math.log(misestimate)) > math.log(TOLERATED_MISESTIMATE):
                continue
            if fitting := bisect.bisect_right(QUALITIES, budget.bytes, key=lambda quality: len(encoded(quality))):
                return parcel, encoded(QUALITIES[fitting - 1])
        return None

    def _learn(self, size: int, pixels: int) -> float:
        before, self._bytes_per_pixel = self._bytes_per_pixel, max((size - FIXED_BYTES) / pixels, 0.002)
        return self._bytes_per_pixel / before


def _beside_the_whole(chosen: np.ndarray, utility: np.ndarray, affordable: np.ndarray) -> np.ndarray:
    """The whole frame shows every region too. So none is sent at a scale as low, and the frame alone may do best."""
    alone = np.append(np.zeros_like(chosen[1:]), np.flatnonzero(affordable).max(initial=0))
    best = max((alone, chosen), key=lambda own: utility[np.arange(len(own)), np.maximum(own, own[-1])].sum())
    return np.append(best[:-1] * (best[:-1] > best[-1]), best[-1])
