"""How a frame is resized, and cut into tiles where the plan says so."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import Plan, Size

PADDING = 114
# Two tiles place one object's centre a little apart, so their territories overlap by this many pixels.
TERRITORY_SLACK = 8
TO_RGB = {1: cv2.COLOR_GRAY2RGB, 4: cv2.COLOR_RGBA2RGB}


@dataclass(frozen=True)
class Tile:
    left: int
    top: int
    territory: tuple[float, float, float, float]
    """The tile reports the objects centred here, which it sees whole. In pixels of the scaled frame."""


@dataclass(frozen=True)
class Framing:
    """A plan applied to frames of one size."""

    plan: Plan
    input_size: Size
    frame_size: Size
    scaled_size: Size
    tiles: tuple[Tile, ...]

    @cached_property
    def scale_xyxy(self) -> np.ndarray:
        scale_y, scale_x = (scaled / frame for scaled, frame in zip(self.scaled_size, self.frame_size, strict=True))
        return np.array([scale_x, scale_y, scale_x, scale_y], np.float32)

    def scaled(self, rgb: np.ndarray) -> np.ndarray:
        return (resize_like_tf1 if self.plan.mode == "stretch" else resize)(rgb, self.scaled_size)

    def inputs(self, rgb: np.ndarray) -> Iterator[np.ndarray]:
        """One 1×H×W×3 uint8 array per tile."""
        return self.tiles_of(self.scaled(rgb))

    def tiles_of(self, scaled: np.ndarray) -> Iterator[np.ndarray]:
        height, width = self.input_size
        for tile in self.tiles:
            view = scaled[tile.top : tile.top + height, tile.left : tile.left + width]
            below, right = height - view.shape[0], width - view.shape[1]
            yield cv2.copyMakeBorder(view, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)[None]


@lru_cache(maxsize=64)
def framing(plan: Plan, input_size: Size, frame_size: Size) -> Framing:
    if plan.mode == "stretch":
        scaled_size = input_size
    else:
        fitting = min(input_size[0] / frame_size[0], input_size[1] / frame_size[1])
        scale = plan.scale if plan.mode == "tile" else fitting
        scaled_size = (max(1, round(frame_size[0] * scale)), max(1, round(frame_size[1] * scale)))
    rows, columns = (_spans(length, tile, plan.overlap) for length, tile in zip(scaled_size, input_size, strict=True))
    tiles = tuple(Tile(left, top, (x0, y0, x1, y1)) for top, y0, y1 in rows for left, x0, x1 in columns)
    return Framing(plan, input_size, frame_size, scaled_size, tiles)


def _spans(length: int, tile: int, overlap: int) -> list[tuple[int, float, float]]:
    """Along one axis: each tile's start, and where its territory starts and ends."""
    if length <= tile:
        return [(0, -math.inf, math.inf)]
    steps = math.ceil((length - tile) / (tile - overlap))
    starts = [(length - tile) * step // steps for step in range(steps + 1)]
    borders = [-math.inf, *((first + tile + second) / 2 for first, second in pairwise(starts)), math.inf]
    return [
        (start, low - TERRITORY_SLACK, high + TERRITORY_SLACK)
        for start, (low, high) in zip(starts, pairwise(borders), strict=True)
    ]


def resize(rgb: np.ndarray, size: Size) -> np.ndarray:
    """Halves while it can, which averages every pixel at a fraction of the cost of area interpolation."""
    while rgb.shape[0] >= 2 * size[0] and rgb.shape[1] >= 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return rgb if rgb.shape[:2] == size else cv2.resize(rgb, size[::-1])


def enlarge(rgb: np.ndarray, size: Size) -> np.ndarray:
    """Undoes `resize`, as far as that can be done."""
    return cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_CUBIC) if rgb.shape[1] < size[1] else resize(rgb, size)


def resize_like_tf1(rgb: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear without half-pixel centres, as the Object Detection API's models saw their images."""
    to_source = np.array([[rgb.shape[1] / size[1], 0, 0], [0, rgb.shape[0] / size[0], 0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(rgb, to_source, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """Checks a caller's image, and brings grey and RGBA to RGB."""
    if not isinstance(image, np.ndarray):
        raise EdgeshipError(f"The image is a {type(image).__name__}, but must be a NumPy array of uint8, H×W×3.")
    if image.dtype != np.uint8:
        raise EdgeshipError(f"The image is {image.dtype}, but must be uint8. Scale it to 0-255 and convert it.")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise EdgeshipError(f"The image has shape {image.shape}, but must be H×W×3 (RGB), H×W×4 or H×W.")
    return image if channels == 3 else cv2.cvtColor(image, TO_RGB[channels])
