"""The camera's motion from frame to frame, and a picture that is steadied by it."""

import cv2
import numpy as np

WORKING_WIDTH = 400
CORNERS, LEAST_CORNERS = 100, 12
STILL = np.eye(2, 3)
STEADYING_SECONDS = 1.0
"""Motion that is slower than this is meant, and the steadied picture follows it."""


class CameraMotion:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def update(self, rgb: np.ndarray) -> np.ndarray:
        """The 2×3 similarity from the last frame's pixels to this one's. With too little to go by, there is none."""
        step = max(1, round(rgb.shape[1] / WORKING_WIDTH))
        size = (rgb.shape[1] // step, rgb.shape[0] // step)
        whole = rgb[: size[1] * step, : size[0] * step]
        last, self._last = self._last, cv2.cvtColor(cv2.resize(whole, size), cv2.COLOR_RGB2GRAY)
        if last is None or last.shape != self._last.shape:
            return STILL
        # Corners that lie far apart keep a moving crowd from outvoting the background.
        corners = cv2.goodFeaturesToTrack(last, CORNERS, 0.01, size[0] / 20)
        if corners is None or len(corners) < LEAST_CORNERS:
            return STILL
        moved, found, _ = cv2.calcOpticalFlowPyrLK(last, self._last, corners, None, winSize=(15, 15), maxLevel=3)
        before, after = ((points[found.ravel() > 0] + 0.5) * step for points in (corners, moved))
        if len(before) < LEAST_CORNERS:
            return STILL
        motion, agreeing = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=step)
        return motion if motion is not None and agreeing.sum() >= LEAST_CORNERS else STILL


class Stabiliser:
    def __init__(self, fps: float) -> None:
        self._kept = np.exp(-1 / (fps * STEADYING_SECONDS))
        self._correction = np.eye(3)

    def update(self, rgb: np.ndarray, camera: np.ndarray) -> np.ndarray:
        undone = self._correction @ np.linalg.inv(np.vstack([camera, (0, 0, 1)]))
        self._correction = self._kept * undone + (1 - self._kept) * np.eye(3)
        return cv2.warpAffine(rgb, self._correction[:2], rgb.shape[1::-1])
