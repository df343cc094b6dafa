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


def engine_tracker(threshold: float, fps: float, settings: TrackerSettings | None = None) -> Tracker:
    """For the scores of an engine with this threshold."""
    strong = max(ENGINE_STRONG_SCORE, threshold + 0.1)
    return Tracker(fps, replace(settings or TrackerSettings(), weak_score=threshold, strong_score=strong))


class Follower:
    def __init__(
        self,
        detector: Detector | Cascade,
        fps: float,
        fixed_camera: bool = False,
        settings: TrackerSettings | None = None,
    ) -> None:
        """The detector's threshold starts a track. The scores in `settings` give way to that."""
        self.detector, self.classes = detector.down_to(WEAKEST_SHARE * detector.min_score), detector.classes
        self.tracker = engine_tracker(detector.min_score, fps, settings)
        self._camera = None if fixed_camera else CameraMotion()

    def __call__(self, rgb: np.ndarray, frames: int = 1, detect: bool = True) -> Step:
        """`rgb` comes `frames` after the last."""
        camera = self._camera.update(rgb) if self._camera else None
        self.tracker.predict(camera, frames)
        if not detect:
            found = Detections.empty()
        elif isinstance(self.detector, Cascade):
            found, _ = self.detector(rgb, self.tracker.expected())
        else:
            found = self.detector(rgb)
        return Step(self.tracker.correct(found), camera)
