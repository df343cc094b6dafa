"""Parts of a frame that are worth a look, and how they are packed side by side into one picture."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeship.formats.model import Size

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
        """Boxes × regions: the box is centred in the region's territory."""
        centres = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
        return ((centres >= self.territories[:, :2]) & (centres < self.territories[:, 2:])).all(axis=2)


def regions_around(
    xyxy: np.ndarray, margin: float | np.ndarray, frame_size: Size, largest: Sequence[float] = (np.inf, np.inf)
) -> tuple[Regions, np.ndarray]:
    """Also returns each box's region. Boxes must reach into the frame.

    Two regions merge where the box around both is no larger than the two apart, nor than `largest` (height, width).
    A box that would not fit in that gives up half its margin at most.
    """
    margin, room = np.reshape(margin, (-1, 1)), np.subtract(largest[::-1], xyxy[:, 2:] - xyxy[:, :2]) / 2 - 1
    outwards = np.tile(np.minimum(np.maximum(room, margin / 2), margin), 2) * (-1, -1, 1, 1)
    cut = np.minimum(np.maximum(xyxy + outwards, 0), frame_size[::-1] * 2)
    # With the near corners negated, the box around two boxes is their maximum.
    rows = np.hstack([cut, xyxy + OWNED_MARGIN * outwards]) * np.tile((-1, -1, 1, 1), 2)
    rows[:, :4] = np.ceil(rows[:, :4])
    areas, members, count = np.empty(len(rows)), np.empty(len(rows), int), 0
    for at, row in enumerate(rows.copy()):
        area, both = (row[0] + row[2]) * (row[1] + row[3]), np.maximum(rows[:count], row)
        widths, heights = both[:, 0] + both[:, 2], both[:, 1] + both[:, 3]
        growth = np.where((heights <= largest[0]) & (widths <= largest[1]), widths * heights - areas[:count], np.inf)
        if count and growth[best := growth.argmin()] <= area:
            rows[best], areas[best], members[at] = both[best], areas[best] + growth[best], best
        else:
            rows[count], areas[count], members[at], count = row, area, count, count + 1
    rows = rows[:count] * np.tile((-1, -1, 1, 1), 2)
    return Regions(rows[:, :4].astype(int), rows[:, 4:]), members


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
