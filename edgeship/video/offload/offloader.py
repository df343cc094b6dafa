"""The device's side of one frame: look, choose, send, and merge the answer."""

from typing import NamedTuple

import numpy as np

from edgeship.runtime.decoding import suppress_overlaps
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.framing import as_rgb
from edgeship.video.follower import EngineTracker
from edgeship.video.offload.fusion import fuse
from edgeship.video.offload.parcel import check_frame_size
from edgeship.video.offload.planner import Budget, Planner, Sharpness
from edgeship.video.offload.policies import FAINTEST_HEAT, POLICIES, Policy, Scene
from edgeship.video.offload.remote import LinkFailed, Remote
from edgeship.video.offload.server import RegionServer


class Offloaded(NamedTuple):
    found: Detections
    bytes: int
    failure: str | None = None
    """Why the server did not answer, so that `found` is the device's own."""


class Offloader:
    """For one source, whose frames come in order."""

    def __init__(
        self,
        detector: Detector,
        server: RegionServer | Remote,
        fps: float,
        policy: Policy = POLICIES["heat"],
        planner: Planner | None = None,
    ) -> None:
        self.classes = list(detector.classes)
        """The device's, and then those that only the server knows."""
        self._min_score, self._server, self._policy = detector.min_score, server, policy
        self._detector = detector.in_one_pass().down_to(min(FAINTEST_HEAT, detector.min_score))
        self._tracker = EngineTracker(detector.min_score, fps)
        self._planner, self._count = planner or Planner(), 0

    def look(self, rgb: np.ndarray, frames: int = 1) -> Scene:
        check_frame_size(rgb.shape[:2])
        self._tracker.advance(rgb, frames)
        peaks = self._detector(rgb) if self._policy.detects else Detections.empty()
        self._count += 1
        return Scene(rgb, self._count - 1, peaks, self._tracker.expected().within(rgb.shape[:2]))

    def __call__(self, image: np.ndarray, budget: Budget, frames: int = 1) -> Offloaded:
        """`image` comes `frames` after the last."""
        scene, failure = self.look(as_rgb(image), frames), None
        try:
            found, sent = self._with_server(scene, budget)
        except LinkFailed as error:
            found, sent, failure = None, error.sent, str(error)
        if found is None:
            found = scene.peaks if self._policy.detects else self._detector(scene.rgb)
        self._tracker.correct(found)
        return Offloaded(found[found.scores >= self._min_score], sent, failure)

    def _with_server(self, scene: Scene, budget: Budget) -> tuple[Detections | None, int]:
        if self._policy.wish is None:
            return None, 0
        spec = self._server.spec()
        server = Sharpness(spec, scene.size)
        if not (planned := self._planner.parcel(scene.rgb, self._policy.wish(scene), server, budget)):
            return None, 0
        parcel, message = planned
        rows = self._server.answer(message)
        self.classes += [name for name in dict.fromkeys(row["label"] for row in rows) if name not in self.classes]
        found = Detections.from_json(rows, self.classes)
        if self._policy.detects:
            found = fuse(scene.peaks, Sharpness(self._detector.spec, scene.size), found, server, parcel)
        return suppress_overlaps(found, spec.nms_iou), len(message)
