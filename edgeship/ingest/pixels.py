"""Checks one image, and stores it so that every reader of the dataset sees the same upright pixels."""

import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from edgeship.errors import EdgeshipError
from edgeship.formats.images import decode_rgb, encode_jpeg, read_rgb

MOST_PIXELS = 150_000_000
LARGEST_IMAGE_FILE = 1024
THUMBNAIL = (16, 16)
JPEG_QUALITY = 97
TURNED, CONVERTED = "images were turned upright by their EXIF orientation", "images were converted to 8-bit RGB"
DAMAGED = "is damaged or is not an image. Replace or remove it."
PNG_DEPTH_BYTE = 24


class Stored(NamedTuple):
    file: str
    """Named by its content, so that adding an image renames no other."""
    size: tuple[int, int]
    thumbnail: bytes
    """Grey. Files that differ only in their metadata or their compression level have the same."""
    change: str | None


def store_image(encoded: bytes, folder: str) -> Stored:
    size, is_jpeg, change = _header(encoded)
    if change:
        if (rgb := decode_rgb(encoded)) is None:
            raise EdgeshipError(DAMAGED)
        encoded, size = encode_jpeg(rgb, JPEG_QUALITY) if is_jpeg else _encode_png(rgb), rgb.shape[:2]
    # At an eighth of its size a JPEG is still read to its end, in a third of the time.
    mode = cv2.IMREAD_REDUCED_GRAYSCALE_8 if is_jpeg else cv2.IMREAD_GRAYSCALE
    if (grey := cv2.imdecode(np.frombuffer(encoded, np.uint8), mode)) is None:
        raise EdgeshipError(DAMAGED)
    name = hashlib.sha256(encoded).hexdigest()[:24] + (".jpg" if is_jpeg else ".png")
    with open(f"{folder}/{name}", "wb") as file:
        file.write(encoded)
    return Stored(name, size, cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA).tobytes(), change)


def pixel_digest(path: Path) -> bytes:
    return hashlib.sha256(read_rgb(path).data).digest()


def _header(encoded: bytes) -> tuple[tuple[int, int], bool, str | None]:
    """The size, whether it is a JPEG whatever its name says, and how it must be changed."""
    too_large = EdgeshipError(f"has over {MOST_PIXELS // 10**6} megapixels. Cut it into parts.")
    try:
        image = Image.open(io.BytesIO(encoded))
        if image.width * image.height > MOST_PIXELS:
            raise too_large
        has_exif = "exif" in image.info or image.format == "TIFF"
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise EdgeshipError(DAMAGED) from None
    is_jpeg = image.format in ("JPEG", "MPO")
    is_plain = image.mode in ("RGB", "L") and (is_jpeg or (image.format == "PNG" and encoded[PNG_DEPTH_BYTE] == 8))
    return (image.height, image.width), is_jpeg, TURNED if turned else None if is_plain else CONVERTED


def _encode_png(rgb: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()
