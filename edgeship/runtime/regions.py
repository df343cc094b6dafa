"""Parts of a frame that are worth a look, and how they are packed side by side into one picture."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeship.formats.model import Size
from edgeship.runtime.detections import Detections, centred_in

MARGIN = 30
"""CaTDet's: frame pixels of context around an object."""
OWNED_MARGIN = 1 / 3
"""An object centred further out than this share of the margin may be cut off, so the region does not report it."""


class Regions(NamedTuple):
    boxes: np.ndarray
    """N×4 whole pixels, as xyxy: what is cut out."""
    territories: np.ndarray
    """A region reports the objects centred here, as a tile does."""

    @classmethod
    def whole(cls, frame_size: Size) -> "Regions":
        box = np.array([[0, 0, frame_size[1], frame_size[0]]])
        return cls(box, box.astype(float))

    @classmethod
    def join(cls, *parts: "Regions") -> "Regions":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def areas(self) -> np.ndarray:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).prod(axis=1)

    def take(self, selection: np.ndarray) -> "Regions":
        return Regions(self.boxes[selection], self.territories[selection])

    def own(self, xyxy: np.ndarray) -> np.ndarray:
        """Boxes × regions."""
        return centred_in(xyxy, self.territories)

    def keep_own(self, found: Detections) -> Detections:
        return found[self.own(found.xyxy).sum(axis=1) > 0]


def regions_around(
    xyxy: np.ndarray, margin: float | np.ndarray, frame_size: Size, largest: Sequence[float] = (np.inf, np.inf)
) -> tuple[Regions, np.ndarray]:
    """Also returns each box's region. Boxes must reach into the frame.

    Two regions merge where the box around both is no larger than the two apart, nor than `largest` (height, width).
    A box that would not fit in that gives up half its margin at most.
    """
    merged: list[tuple[float, ...]] = []
    members, margins = [], np.broadcast_to(margin, len(xyxy)).tolist()
    for box, own_margin in zip(xyxy.tolist(), margins, strict=True):
        x0, y0, x1, y1, *_ = own = _with_margin(box, own_margin, frame_size, largest)
        touching = (at for at, o in enumerate(merged) if o[0] <= x1 and o[2] >= x0 and o[1] <= y1 and o[3] >= y0)
        growth, best = min(((_growth(merged[at], own, largest), at) for at in touching), default=(math.inf, 0))
        if growth <= _area(own):
            merged[best] = _around_both(merged[best], own)
        else:
            best = len(merged)
            merged.append(own)
        members.append(best)
    table = np.array(merged).reshape(-1, 8)
    return Regions(table[:, :4].astype(int), table[:, 4:]), np.array(members, int)


def _with_margin(box: Sequence[float], margin: float, frame_size: Size, largest: Sequence[float]) -> tuple[float, ...]:
    """A region's box and then its territory. Plain numbers, since NumPy is slow on so few."""
    x0, y0, x1, y1 = box
    across = min(max((largest[1] - x1 + x0) / 2 - 1, margin / 2), margin)
    down = min(max((largest[0] - y1 + y0) / 2 - 1, margin / 2), margin)
    near = max(math.floor(x0 - across), 0), max(math.floor(y0 - down), 0)
    far = min(math.ceil(x1 + across), frame_size[1]), min(math.ceil(y1 + down), frame_size[0])
    across, down = OWNED_MARGIN * across, OWNED_MARGIN * down
    return *near, *far, x0 - across, y0 - down, x1 + across, y1 + down


def _around_both(first: Sequence[float], second: Sequence[float]) -> tuple[float, ...]:
    return tuple(pick(a, b) for pick, a, b in zip((min, min, max, max) * 2, first, second, strict=True))


def _growth(region: Sequence[float], added: Sequence[float], largest: Sequence[float]) -> float:
    x0, y0, x1, y1, *_ = both = _around_both(region, added)
    return _area(both) - _area(region) if y1 - y0 <= largest[0] and x1 - x0 <= largest[1] else math.inf


def _area(box: Sequence[float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


class Place(NamedTuple):
    canvas: int
    left: int
    top: int


def pack(sizes: Sequence[Sequence[int]], canvas: Size, needed: int | None = None) -> list[Place | None]:
    """Places rectangles of (width, height), on as few canvases as it can.

    Only the first `needed` may open a canvas; the others take what room is left, in order. What finds none is None.
    """
    needed = len(sizes) if needed is None else needed
    tallest_first = sorted(range(needed), key=lambda at: -sizes[at][1])
    places: list[Place | None] = [None] * len(sizes)
    gaps: list[tuple[int, int, Place]] = []
    canvases = 0
    for at in (*tallest_first, *range(needed, len(sizes))):
        width, height = sizes[at]
        gap = min((gap for gap in gaps if gap[0] >= width and gap[1] >= height), key=_gap_area, default=None)
        if gap:
            gaps.remove(gap)
        elif at < needed and height <= canvas[0] and width <= canvas[1]:
            gap, canvases = (canvas[1], canvas[0], Place(canvases, 0, 0)), canvases + 1
        else:
            continue
        places[at] = gap[2]
        gaps += _beside_and_below(gap, width, height)
    return places


def canvas_count(places: Iterable[Place | None]) -> int:
    return 1 + max((place.canvas for place in places if place), default=-1)


def _gap_area(gap: tuple[int, int, Place]) -> int:
    return gap[0] * gap[1]


def _beside_and_below(gap: tuple[int, int, Place], width: int, height: int) -> list[tuple[int, int, Place]]:
    """What a rectangle leaves of a gap, cut so that the larger piece is as large as it can be."""
    full_width, full_height, (canvas, left, top) = gap
    across = full_width * (full_height - height) > (full_width - width) * full_height
    beside = (full_width - width, height if across else full_height, Place(canvas, left + width, top))
    below = (full_width if across else width, full_height - height, Place(canvas, left, top + height))
    return [each for each in (beside, below) if _gap_area(each)]
