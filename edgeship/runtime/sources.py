"""An image, a folder of images or a video, as a stream of frames that are decoded ahead of their use."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import is_output
from edgeship.formats.images import IMAGE_SUFFIXES, read_rgb

FRAMES_AHEAD = 3


class Picture(NamedTuple):
    origin: dict[str, Any]
    """How a line of results names it: `image`, and in a video also `frame`, counted from 1."""
    rgb: np.ndarray


class Source:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise EdgeshipError(f"{path} does not exist. Give an image, a folder of images or a video.")
        self.path = path
        self.is_video = path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES
        self.files = _images_under(path) if path.is_dir() else [path]
        self.unreadable: list[str] = []
        """What was wrong with the images of a folder that were passed over."""
        if not self.files:
            raise EdgeshipError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")

    def __iter__(self) -> Iterator[Picture]:
        pictures = self._frames() if self.is_video else self._images()
        with ThreadPoolExecutor(1) as pool:
            ahead = deque(pool.submit(next, pictures, None) for _ in range(FRAMES_AHEAD))
            while picture := ahead.popleft().result():
                ahead.append(pool.submit(next, pictures, None))
                yield picture

    def name_of(self, image: Path) -> str:
        return image.name if image == self.path else image.relative_to(self.path).as_posix()

    def _images(self) -> Iterator[Picture]:
        for path in self.files:
            try:
                yield Picture({"image": self.name_of(path)}, read_rgb(path))
            except (EdgeshipError, OSError) as error:
                if path == self.path:
                    raise
                self.unreadable.append(str(error))

    def _frames(self) -> Iterator[Picture]:
        # An absolute path cannot be mistaken for one of FFmpeg's protocols.
        capture, number = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG), 0
        try:
            while (bgr := capture.read()[1]) is not None:
                number += 1
                yield Picture({"image": self.path.name, "frame": number}, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
        finally:
            capture.release()
        if not number:
            raise EdgeshipError(f"{self.path} is damaged, or is neither an image nor a video.")


def _images_under(folder: Path) -> list[Path]:
    """In natural order, so that frame9 comes before frame10."""
    images = []
    for path in sorted(folder.iterdir(), key=_natural):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir() and not path.is_symlink() and not is_output(path):
            images += _images_under(path)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            images.append(path)
    return images


def _natural(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", path.name))]
