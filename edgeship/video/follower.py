"""From frames to tracks: a detector or the cascade, the camera's motion and the tracker."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.video.camera import CameraMotion
from edgeship.video.cascade import Cascade
from edgeship.video.tracker import Tracker, TrackerSettings, Tracks

WEAKEST_SHARE = 0.4
"""Of an engine's threshold. Detections down to this may continue a track."""
ENGINE_STRONG_SCORE = 0.7
"""An engine's score is the overlap that it expects with the object, which is rarely near 1."""


class Step(NamedTuple):
    tracks: Tracks
    camera: np.ndarray | None
    """The 2×3 motion of the picture, if it was estimated."""


class EngineTracker(Tracker):
    """For the scores of an engine with this threshold, in frames from a camera that may move."""

    def __init__(
        self, threshold: float, fps: float, fixed_camera: bool = False, settings: TrackerSettings | None = None
    ) -> None:
        strong = max(ENGINE_STRONG_SCORE, threshold + 0.1)
        super().__init__(fps, replace(settings or TrackerSettings(), weak_score=threshold, strong_score=strong))
        self.weakest_score = WEAKEST_SHARE * threshold
        self._camera = None if fixed_camera else CameraMotion()

    def advance(self, rgb: np.ndarray, frames: int = 1) -> np.ndarray | None:
        """Predicts for a frame that comes `frames` after the last. Returns the camera's motion."""
        camera = self._camera.update(rgb) if self._camera else None
        self.predict(camera, frames)
        return camera

    def correct(self, found: Detections) -> Tracks:
        return super().correct(found[found.scores >= self.weakest_score])


class Follower:
    def __init__(
        self,
        detector: Detector | Cascade,
        fps: float,
        fixed_camera: bool = False,
        settings: TrackerSettings | None = None,
    ) -> None:
        """The detector's threshold starts a track. The scores in `settings` give way to that."""
        self.tracker = EngineTracker(detector.min_score, fps, fixed_camera, settings)
        self.detector, self.classes = detector.down_to(self.tracker.weakest_score), detector.classes

    def __call__(self, rgb: np.ndarray, frames: int = 1, detect: bool = True) -> Step:
        """`rgb` comes `frames` after the last."""
        camera = self.tracker.advance(rgb, frames)
        if not detect:
            found = Detections.empty()
        elif isinstance(self.detector, Cascade):
            found, _ = self.detector(rgb, self.tracker.expected())
        else:
            found = self.detector(rgb)
        return Step(self.tracker.correct(found), camera)
