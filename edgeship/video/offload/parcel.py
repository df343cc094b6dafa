"""What is sent for one frame: a table of regions, and one JPEG that holds them all."""

import math
import re
import struct
from dataclasses import dataclass

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.images import decode_rgb, encode_jpeg
from edgeship.formats.model import Size
from edgeship.runtime.detections import box_sides
from edgeship.runtime.framing import PADDING, resize
from edgeship.runtime.regions import Regions, pack

MAGIC = b"ER\x01"
HEADER = struct.Struct("<3sHHH")
"""The magic with the format's version, the frame's height and width, and the number of regions."""
ROW = np.dtype([("box", "<u2", 4), ("insets", "u1", 4), ("in_atlas", "<u2", 4)])
"""`insets` lead from the box to its territory."""
JPEG_SIZE = re.compile(
    rb"\xff\xd8\xff\xe0\x00\x10.{14}(?:\xff\xdb\x00\x43.{65}){2}\xff\xc0\x00\x11\x08(.{4})", re.DOTALL
)
"""Read before decoding, since a few bytes can declare a huge picture."""
BLOCK = 8
LONGEST_SIDE, MOST_PIXELS, MOST_REGIONS, MOST_BYTES = 16_384, 8192 * 8192, 1024, 32 << 20
MOST_COVERINGS = 16
"""How many times over the regions may cover the frame."""
INWARDS = np.array([1, 1, -1, -1])


def check_frame_size(size: Size) -> None:
    if not 0 < math.prod(size) <= MOST_PIXELS or max(size) > LONGEST_SIDE:
        raise EdgeshipError(
            f"The frame is {size[1]}×{size[0]}, but offloading takes up to 64 megapixels and {LONGEST_SIDE} a side."
        )


def sent_sizes(regions: Regions, scales: np.ndarray) -> np.ndarray:
    """Regions × scales × (width, height), in whole JPEG blocks, so that no block holds parts of two regions."""
    sizes = (regions.boxes[:, None, 2:] - regions.boxes[:, None, :2]) * scales[..., None]
    return BLOCK * np.maximum(sizes / BLOCK, 1).round().astype(int)


@dataclass(frozen=True)
class Parcel:
    frame_size: Size
    rows: np.ndarray
    atlas: np.ndarray

    @classmethod
    def cut(cls, rgb: np.ndarray, regions: Regions, sizes: np.ndarray) -> "Parcel":
        """Takes each region's (width, height) as sent."""
        width = max(sizes[:, 0].max(), BLOCK * math.ceil(math.sqrt(sizes.prod(axis=1).sum()) / BLOCK))
        corners = np.array(
            [place[1:] for place in pack(sizes.tolist(), (2 * sizes[:, 1].sum() + width, width)) if place]
        )
        rows = np.zeros(len(sizes), ROW)
        rows["box"], rows["in_atlas"] = regions.boxes, np.hstack([corners, corners + sizes])
        rows["insets"] = ((regions.territories - regions.boxes) * INWARDS).clip(0, 255)
        atlas = np.full((*rows["in_atlas"].max(axis=0)[:1:-1], 3), PADDING, np.uint8)
        for (x0, y0, x1, y1), (left, top, right, bottom) in zip(regions.boxes, rows["in_atlas"].tolist(), strict=True):
            atlas[top:bottom, left:right] = resize(rgb[y0:y1, x0:x1], (bottom - top, right - left))
        return cls(rgb.shape[:2], rows, atlas)

    @classmethod
    def from_bytes(cls, message: bytes) -> "Parcel":
        if len(message) < HEADER.size or not message.startswith(MAGIC):
            raise EdgeshipError("This is not a parcel of regions, or is from another version of edgeship.")
        _, height, width, count = HEADER.unpack_from(message)
        check_frame_size((height, width))
        jpeg = message[HEADER.size + count * ROW.itemsize :]
        declared = JPEG_SIZE.match(jpeg)
        if (
            not 0 < count <= MOST_REGIONS
            or not declared
            or math.prod(struct.unpack(">HH", declared[1])) > 2 * MOST_PIXELS
        ):
            raise EdgeshipError("The parcel is damaged, or holds too many regions or pixels.")
        rows, atlas = np.frombuffer(message, ROW, count, HEADER.size), decode_rgb(jpeg)
        if atlas is None or not (_lie_in(rows["box"], (height, width)) and _lie_in(rows["in_atlas"], atlas.shape[:2])):
            raise EdgeshipError("The parcel is damaged.")
        return cls((height, width), rows, atlas)

    def to_bytes(self, quality: int) -> bytes:
        header = HEADER.pack(MAGIC, *self.frame_size, len(self.rows))
        return header + self.rows.tobytes() + encode_jpeg(self.atlas, quality, smallest=True)

    @property
    def regions(self) -> Regions:
        boxes = self.rows["box"].astype(int)
        return Regions(boxes, (boxes + self.rows["insets"] * INWARDS).astype(float))

    @property
    def scales(self) -> np.ndarray:
        """Per region, pixels sent for a pixel of the frame, along a side."""
        return box_sides(self.rows["in_atlas"].astype(int)) / box_sides(self.rows["box"].astype(int))


def _lie_in(xyxy: np.ndarray, size: Size) -> bool:
    low, high = xyxy[:, :2].astype(int), xyxy[:, 2:].astype(int)
    covered = (high - low).prod(axis=1).sum()
    return bool(((low < high) & (high <= size[::-1])).all() and covered <= MOST_COVERINGS * math.prod(size))
