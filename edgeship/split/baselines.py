"""The packets and concealers of "Latent-Space Inpainting for Packet Loss Concealment" and their peers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

ROWS_PER_PACKET = 8
INPAINT_RADIUS = 3
SILRTC_THRESHOLD = 0.03
"""What each iteration takes off the singular values, as a share of the received tensor's norm."""


@dataclass(frozen=True)
class Mosaic:
    """A tensor's channels, tiled into one 8-bit image."""

    image: np.ndarray
    shape: tuple[int, ...]
    """The tensor's height, width and channels."""
    low: float
    step: float

    @classmethod
    def of(cls, features: np.ndarray) -> "Mosaic":
        low, high = float(features.min()), float(features.max())
        step = (high - low) / 255 or 1.0
        return cls(tile_channels(np.rint((features - low) / step).astype(np.uint8)), features.shape, low, step)

    @property
    def packets(self) -> int:
        return math.ceil(len(self.image) / ROWS_PER_PACKET)

    def lost_pixels(self, arrived: np.ndarray) -> np.ndarray:
        return np.broadcast_to(~arrived.repeat(ROWS_PER_PACKET)[: len(self.image), None], self.image.shape)

    def features(self, image: np.ndarray) -> np.ndarray:
        return untile_channels(image, self.shape).astype(np.float32) * self.step + self.low

    def received(self, arrived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features with the value 0 where they were lost, and where that is."""
        lost = untile_channels(self.lost_pixels(arrived), self.shape)
        return np.where(lost, 0, self.features(self.image)), lost


def tile_channels(tensor: np.ndarray) -> np.ndarray:
    """Into the squarest grid that the channels fill."""
    height, width, channels = tensor.shape
    columns = max(count for count in range(1, math.isqrt(channels) + 1) if channels % count == 0)
    return tensor.reshape(height, width, -1, columns).transpose(2, 0, 3, 1).reshape(-1, columns * width)


def untile_channels(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width, _ = shape
    return image.reshape(len(image) // height, height, -1, width).transpose(1, 3, 0, 2).reshape(shape)


def no_recovery(mosaic: Mosaic, arrived: np.ndarray) -> np.ndarray:
    return mosaic.received(arrived)[0]


def inpaint(method: int, mosaic: Mosaic, arrived: np.ndarray) -> np.ndarray:
    lost = mosaic.lost_pixels(arrived)
    return mosaic.features(cv2.inpaint(mosaic.image * ~lost, lost.astype(np.uint8), INPAINT_RADIUS, method))


def silrtc(iterations: int, mosaic: Mosaic, arrived: np.ndarray) -> np.ndarray:
    """Simple low-rank tensor completion."""
    estimate, lost = mosaic.received(arrived)
    threshold = SILRTC_THRESHOLD * float(np.linalg.norm(estimate))
    for _ in range(iterations if lost.any() else 0):
        estimate = np.where(lost, sum(shrink_unfolding(estimate, axis, threshold) for axis in range(3)) / 3, estimate)
    return estimate


def shrink_unfolding(tensor: np.ndarray, axis: int, threshold: float) -> np.ndarray:
    """Lowers each singular value by `threshold`, through the Gram matrix, which is far smaller than the unfolding."""
    moved = np.moveaxis(tensor, axis, 0)
    unfolded = moved.reshape(len(moved), -1)
    squares, vectors = np.linalg.eigh(unfolded @ unfolded.T)
    kept = np.maximum(1 - threshold / np.sqrt(np.maximum(squares, 1e-12)), 0)
    return np.moveaxis(((vectors * kept) @ vectors.T @ unfolded).reshape(moved.shape), 0, axis)


def caltec(mosaic: Mosaic, arrived: np.ndarray) -> np.ndarray:
    """Content-adaptive linear tensor completion (arXiv:2106.05531): lost rows come from the most alike channel."""
    features, lost = mosaic.received(arrived)
    lost_rows, repaired = lost[:, 0], features.copy()
    for channel in np.flatnonzero(lost_rows.any(axis=0) & ~lost_rows.all(axis=0)):
        missing, known = np.flatnonzero(lost_rows[:, channel]), np.flatnonzero(~lost_rows[:, channel])
        for gap in np.split(missing, np.flatnonzero((np.diff(missing) > 1) | (missing[1:] % ROWS_PER_PACKET == 0)) + 1):
            nearest = known[np.argsort(np.abs(known - gap.mean()), kind="stable")[:ROWS_PER_PACKET]]
            donors = np.flatnonzero(~lost_rows[gap].any(axis=0) & ~lost_rows[nearest].any(axis=0))
            repaired[gap, :, channel] = _best_line(
                features[nearest, :, channel], features[nearest][..., donors], features[gap][..., donors]
            )
    return repaired


def _best_line(wanted: np.ndarray, donors_there: np.ndarray, donors_in_gap: np.ndarray) -> np.ndarray:
    if not donors_there.size:
        return wanted.mean(axis=0)
    means = donors_there.mean(axis=(0, 1))
    centred = (donors_there - means).reshape(wanted.size, -1)
    covariances, variances = wanted.reshape(-1) @ centred, np.square(centred).sum(axis=0) + 1e-6
    best = np.argmax(covariances / np.sqrt(variances))
    return covariances[best] / variances[best] * (donors_in_gap[..., best] - means[best]) + wanted.mean()


BASELINES: dict[str, Callable[[Mosaic, np.ndarray], np.ndarray]] = {
    "none": no_recovery,
    "telea": partial(inpaint, cv2.INPAINT_TELEA),
    "navier-stokes": partial(inpaint, cv2.INPAINT_NS),
    "caltec": caltec,
    "silrtc-50": partial(silrtc, 50),
    "silrtc-250": partial(silrtc, 250),
}
