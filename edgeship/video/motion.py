"""How objects move, for all tracks at once: a Kalman filter, or CaTDet's exponential decay."""

from dataclasses import dataclass

import numpy as np

POSITION, VELOCITY, VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)
"""The first axis of a state. The others are the tracks, and (x, y, width, height)."""
ELAPSED = COVARIANCE
"""Exponential decay has no covariance, and keeps the seconds since the last detection there."""
KEPT_VELOCITY = 0.7


@dataclass(frozen=True)
class Noise:
    """Standard deviations in box sizes, of x, y, width and height."""

    measurement: tuple[float, ...]
    drift: tuple[float, ...]
    """Of the position, after one second."""
    acceleration: tuple[float, ...]
    """Of the velocity, after one second."""
    first_speed: tuple[float, ...]


class Kalman:
    """Constant velocity. Centre, width and height move independently, so no matrix is inverted.

    Variances are relative to the box's size, and so hold at any distance.
    """

    def __init__(self, noise: Noise) -> None:
        self._measurement, self._drift, self._acceleration, self._first_speed = (
            np.square(each) for each in (noise.measurement, noise.drift, noise.acceleration, noise.first_speed)
        )

    def start(self, cxcywh: np.ndarray) -> np.ndarray:
        state = np.zeros((5, len(cxcywh), 4))
        state[POSITION], state[VARIANCE], state[VELOCITY_VARIANCE] = cxcywh, self._measurement, self._first_speed
        return state

    def predict(self, state: np.ndarray, seconds: float) -> None:
        position, velocity, variance, covariance, velocity_variance = state
        position += seconds * velocity
        np.maximum(position[:, 2:], 1, out=position[:, 2:])
        spread = seconds * velocity_variance
        variance += seconds * (2 * covariance + spread + self._drift)
        covariance += spread
        velocity_variance += seconds * self._acceleration

    def correct(self, state: np.ndarray, tracks: np.ndarray, cxcywh: np.ndarray, doubt: np.ndarray) -> None:
        """`doubt` multiplies each measurement's variance."""
        own = state.take(tracks, axis=1)
        prior = own[VARIANCE : COVARIANCE + 1]
        gains = prior / (own[VARIANCE] + doubt[:, None] * self._measurement)
        own[: VELOCITY + 1] += gains * (cxcywh - own[POSITION])
        own[VELOCITY_VARIANCE] -= gains[1] * own[COVARIANCE]
        prior *= 1 - gains[0]
        state[:, tracks] = own


class ExponentialDecay:
    """A box is where it was last detected, and its velocity is a running mean of its steps. It keeps its shape."""

    def start(self, cxcywh: np.ndarray) -> np.ndarray:
        state = np.zeros((5, len(cxcywh), 4))
        state[POSITION] = cxcywh
        return state

    def predict(self, state: np.ndarray, seconds: float) -> None:
        position, aspect = state[POSITION], state[POSITION, :, 3] / np.maximum(state[POSITION, :, 2], 1)
        position[:, :3] += seconds * state[VELOCITY, :, :3]
        position[:, 2] = np.maximum(position[:, 2], 1)
        position[:, 3] = aspect * position[:, 2]
        state[ELAPSED] += seconds

    def correct(self, state: np.ndarray, tracks: np.ndarray, cxcywh: np.ndarray, doubt: np.ndarray) -> None:
        state[VELOCITY, tracks] += (1 - KEPT_VELOCITY) * (cxcywh - state[POSITION, tracks]) / state[ELAPSED, tracks]
        state[POSITION, tracks], state[ELAPSED, tracks] = cxcywh, 0


def move_with_camera(state: np.ndarray, camera: np.ndarray) -> None:
    """`camera` is the 2×3 similarity from the last frame's pixels to this one's."""
    moving = state[: VELOCITY + 1]
    moving[..., :2] = moving[..., :2] @ camera[:, :2].T
    moving[..., 2:] *= np.hypot(*camera[0, :2])
    state[POSITION, :, :2] += camera[:, 2]
