"""Which regions of a frame are wished for: our policy, and the paper's baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeship.formats.model import Size
from edgeship.runtime.decoding import suppress_overlaps
from edgeship.runtime.detections import Detections, box_sides, doubt
from edgeship.runtime.regions import Regions, regions_around
from edgeship.video.offload.planner import Wish
from edgeship.video.tracker import Expected

FAINTEST_HEAT = 0.03
MOST_PEAKS = 150
SAME_PEAK = 0.4
MARGIN_PER_SIDE = 0.4
UNSEEN_SHARE = 0.2
"""Of the objects that the heat map shows: how many more it is taken to have missed."""
GRID = 4
FRAMES_PER_OVERVIEW = 3


class Scene(NamedTuple):
    rgb: np.ndarray
    number: int
    """From 0."""
    peaks: Detections
    """Of the device's heat map, which is its detector's scores: its detections down to FAINTEST_HEAT."""
    expected: Expected

    @property
    def size(self) -> Size:
        return self.rgb.shape[:2]


@dataclass(frozen=True)
class Policy:
    wish: Callable[[Scene], Wish] | None
    """None sends nothing."""
    detects: bool
    """The device spends its one pass on its detector, whose results then count too."""


def heat(scene: Scene) -> Wish:
    """Regions around the peaks and the predictions, the doubtful ones first. The whole frame, if bytes are left."""
    candidates = _strongest(Detections.merge([scene.peaks, scene.expected.boxes[scene.expected.steady]]))
    worths = doubt(candidates.scores)
    return join(around(candidates.xyxy, worths, scene.size), _whole(scene.size, UNSEEN_SHARE * (1 + worths.sum())))


def origin(scene: Scene) -> Wish:
    return _whole(scene.size, 1000)


def equal_tiles(scene: Scene) -> Wish:
    """In the manner of EdgeDuet: those tiles of a grid in which the device suspects objects."""
    candidates, frame = _strongest(scene.peaks), np.array(scene.size[::-1])
    corners = np.array([(x, y) for y in range(GRID) for x in range(GRID)]) * frame / GRID
    territories, overlap = np.hstack([corners, corners + frame / GRID]), np.tile(frame / GRID / 8, 2)
    tiles = Regions(
        (territories + overlap * (-1, -1, 1, 1)).clip(0, np.tile(frame, 2)).round().astype(int), territories
    )
    return Wish(tiles, tiles.own(candidates.xyxy).argmax(axis=1), doubt(candidates.scores), box_sides(candidates.xyxy))


def earlier_results(scene: Scene) -> Wish:
    """In the manner of ELF: where earlier results are predicted to be, and now and then the whole frame."""
    predicted = _strongest(scene.expected.boxes)
    regions = around(predicted.xyxy, predicted.scores, scene.size)
    if scene.number % FRAMES_PER_OVERVIEW and len(predicted):
        return regions
    return join(regions, _whole(scene.size, 1 + predicted.scores.sum()))


POLICIES = {
    "heat": Policy(heat, detects=True),
    "origin": Policy(origin, detects=False),
    "local": Policy(None, detects=True),
    "tiles": Policy(equal_tiles, detects=True),
    "earlier": Policy(earlier_results, detects=False),
}


def around(xyxy: np.ndarray, worths: np.ndarray, frame_size: Size) -> Wish:
    sides = box_sides(xyxy)
    return Wish(*regions_around(xyxy, MARGIN_PER_SIDE * sides, frame_size), worths, sides)


def join(first: Wish, second: Wish) -> Wish:
    second = second._replace(members=second.members + len(first.regions.boxes))
    return Wish(
        Regions.join(first.regions, second.regions), *map(np.concatenate, zip(first[1:], second[1:], strict=True))
    )


def _whole(frame_size: Size, worth: float) -> Wish:
    return Wish(Regions.whole(frame_size), np.zeros(1, int), np.array([worth]), np.array([np.nan]))


def _strongest(found: Detections) -> Detections:
    """One per place, of whatever class."""
    return suppress_overlaps(Detections(found.xyxy, found.scores, 0 * found.class_ids), SAME_PEAK)[:MOST_PEAKS]
