"""Regions of a frame, laid side by side on the network's input. They take the place of a frame's tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeship.formats.model import Size
from edgeship.runtime.framing import PADDING, Framing, Tile
from edgeship.runtime.regions import Place, Regions, canvas_count, pack


@dataclass(frozen=True)
class Mosaic:
    canvas: Size
    boxes: list[list[int]]
    """Like `territories`, in pixels of the scaled frame."""
    territories: list[list[float]]
    places: list[Place | None]

    @classmethod
    def of(cls, regions: Regions, layout: Framing, canvas: Size, needed: int | None = None) -> "Mosaic":
        """`needed` is as for `pack`."""
        boxes = (regions.boxes * layout.scale_xyxy).round().astype(int)
        places = pack((boxes[:, 2:] - boxes[:, :2]).tolist(), canvas, needed)
        return cls(canvas, boxes.tolist(), (regions.territories * layout.scale_xyxy).tolist(), places)

    @property
    def pixels(self) -> int:
        return canvas_count(self.places) * math.prod(self.canvas)

    def inputs(self, scaled: np.ndarray) -> Iterator[tuple[np.ndarray, list[Tile]]]:
        """Each canvas, with its regions as tiles."""
        for number in range(canvas_count(self.places)):
            pixels, tiles = np.full((1, *self.canvas, 3), PADDING, np.uint8), []
            for (x0, y0, x1, y1), territory, place in zip(self.boxes, self.territories, self.places, strict=True):
                if place and place.canvas == number:
                    pixels[0, place.top : place.top + y1 - y0, place.left : place.left + x1 - x0] = scaled[y0:y1, x0:x1]
                    low, high = map(max, territory[:2], (x0, y0)), map(min, territory[2:], (x1, y1))
                    tiles.append(Tile(x0 - place.left, y0 - place.top, (*low, *high)))  # type: ignore[arg-type]
            yield pixels, tiles


def largest_region(layout: Framing, canvas: Size) -> tuple[float, float]:
    """The height and width, in frame pixels, that are sure to fit on the canvas."""
    scale_x, scale_y = layout.scale_xyxy[:2].tolist()
    return (canvas[0] - 1) / scale_y, (canvas[1] - 1) / scale_x
