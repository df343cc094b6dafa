"""CaTDet (Mao, Kong and Dally, SysML 2019): a cheap pass and the tracker say where the expensive detector looks."""

from pathlib import Path

import numpy as np

from edgeship.runtime.detections import Detections, pairwise_iou
from edgeship.runtime.detector import Detector
from edgeship.runtime.region_detector import RegionDetector
from edgeship.video.tracker import Expected

PROPOSAL_SCORE = 0.2
SAME_OBJECT = 0.3
"""The overlap from which a proposal adds nothing to a prediction."""
RECENT_FRAMES = 2
"""An object that has been missing for longer is looked for only where there is room to spare."""


class Cascade:
    def __init__(self, proposer: Detector, refiner: RegionDetector) -> None:
        self.proposer, self.refiner = proposer.in_one_pass().down_to(PROPOSAL_SCORE), refiner
        self.classes, self.min_score = refiner.whole.classes, refiner.whole.min_score
        self._proposal_macs = self.whole_frame_macs = 0

    @classmethod
    def load(
        cls,
        engine: str | Path,
        proposal: str | Path,
        min_score: float | None = None,
        threads: int | None = None,
        runtime: str | None = None,
    ) -> "Cascade":
        """The options are those of `Detector.load`."""
        proposer = Detector.load(proposal, None, threads, runtime)
        return cls(proposer, RegionDetector.load(engine, min_score, threads, runtime))

    @property
    def macs(self) -> int:
        """Multiply-adds so far. `whole_frame_macs` is what the refiner alone would have needed."""
        return self._proposal_macs + self.refiner.macs

    def down_to(self, min_score: float) -> "Cascade":
        return Cascade(self.proposer, self.refiner.down_to(min_score))

    def __call__(self, rgb: np.ndarray, expected: Expected) -> tuple[Detections, Detections]:
        """What was detected, and the predictions of the steady objects that wait for the next frame."""
        size = rgb.shape[:2]
        self._proposal_macs += self.proposer.macs(size)
        self.whole_frame_macs += self.refiner.whole.macs(size)
        expected = expected.within(size)
        predicted, recent = expected.boxes.xyxy, expected.frames_unseen <= RECENT_FRAMES
        layout = self.refiner.whole.framing(size)
        proposed = self._proposals(rgb, scaled := layout.scaled(rgb))
        proposed = proposed[~(pairwise_iou(proposed, predicted[recent]) >= SAME_OBJECT).any(axis=1)]
        due, may_wait = predicted[recent & ~expected.steady], expected.boxes[expected.steady]
        regions, members = self.refiner.regions_around(
            np.concatenate([due, proposed, may_wait.xyxy, predicted[~recent]]), size
        )
        urgent = len(due) + len(proposed)
        found, looked_at = self.refiner.in_scaled(scaled, layout, regions, needed=members[:urgent].max(initial=-1) + 1)
        return found, may_wait[~looked_at[members[urgent : urgent + len(may_wait)]]]

    def _proposals(self, rgb: np.ndarray, scaled: np.ndarray) -> np.ndarray:
        """From the refiner's picture if that is large enough, which saves shrinking the frame twice."""
        layout = self.proposer.framing(rgb.shape[:2])
        source = scaled if scaled.shape[:2] > layout.scaled_size else rgb
        return self.proposer.in_scaled(layout.scaled(source), layout).xyxy
