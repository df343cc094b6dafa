"""Image files as upright RGB arrays."""

from pathlib import Path

import cv2
import numpy as np

from edgeship.errors import EdgeshipError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


def read_rgb(path: Path) -> np.ndarray:
    """Applies the EXIF orientation. Training, evaluation and devices all decode here."""
    encoded = np.fromfile(path, np.uint8)
    rgb = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB) if encoded.size else None
    if rgb is None:
        raise EdgeshipError(f"{path} is damaged or is not an image. Replace or remove it.")
    return rgb


def encode_jpeg(rgb: np.ndarray, quality: int = 90) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
