"""Image files as upright RGB arrays."""

from pathlib import Path

import cv2
import numpy as np

from edgeship.errors import EdgeshipError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


def read_rgb(path: Path) -> np.ndarray:
    if (rgb := decode_rgb(path.read_bytes())) is None:
        raise EdgeshipError(f"{path} is damaged or is not an image. Replace or remove it.")
    return rgb


def decode_rgb(encoded: bytes) -> np.ndarray | None:
    """Applies the EXIF orientation. Training, evaluation and devices all decode here."""
    rgb = (
        cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH) if encoded else None
    )
    if rgb is None or rgb.dtype == np.uint8:
        return rgb
    # A thermal camera uses a sliver of its 16 bits, so the top 8 alone would be flat.
    return cv2.normalize(rgb, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def encode_jpeg(rgb: np.ndarray, quality: int = 90, smallest: bool = False) -> bytes:
    """`smallest` fits the Huffman tables to the picture, which takes longer and changes no pixel."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, int(smallest)]
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()
