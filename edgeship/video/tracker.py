"""An online tracker: detections in, boxes with lasting ids out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import Size
from edgeship.runtime.detections import Detections, pairwise_iou
from edgeship.video.association import cheapest_flow
from edgeship.video.motion import POSITION, VARIANCE, ExponentialDecay, Kalman, Noise, move_with_camera

ID, CLASS, SCORE, EVIDENCE, UNSEEN = range(5)
"""The rows of what is known about the tracks besides their motion. UNSEEN is in seconds."""
TO_CENTRES = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
TO_CORNERS = np.linalg.inv(TO_CENTRES)
FORBIDDEN = 10.0
NOISE = Noise(
    measurement=(0.1, 0.042, 0.13, 0.062),
    drift=(0.11, 0.092, 0.094, 0.048),
    acceleration=(0.62, 0.097, 0.05, 0.049),
    first_speed=(2.2, 0.34, 0.1, 0.085),
)


class Tracks(NamedTuple):
    boxes: Detections
    ids: np.ndarray
    """From 1."""
    predicted: np.ndarray
    """Per box: no detection confirmed it in this frame."""


class Expected(NamedTuple):
    """Where the tracker predicts its objects in a frame whose detections it has not had yet."""

    boxes: Detections
    frames_unseen: np.ndarray
    """1 for an object that was detected in the frame before."""
    steady: np.ndarray
    """Per box: it will be shown in this frame even with no detection."""

    def within(self, frame_size: Size) -> "Expected":
        xyxy = self.boxes.xyxy
        inside = np.flatnonzero(((xyxy[:, 2:] > 0) & (xyxy[:, :2] < frame_size[::-1])).all(axis=1))
        return Expected(self.boxes[inside], self.frames_unseen[inside], self.steady[inside])


@dataclass(frozen=True)
class TrackerSettings:
    """The defaults come from benchmarks/tracking_tuning.py."""

    weak_score: float = 0.72
    """A detection below this can continue a track, but cannot start one. Raising it loses faint objects."""
    strong_score: float = 1.0
    """What the detector gives to an object that it is sure of. Raising it makes new tracks wait longer."""
    least_overlap: float = 0.27
    """Between a detection and a prediction. Raising it breaks more tracks and swaps fewer."""
    least_weak_overlap: float = 0.45
    """The same for a weak detection."""
    other_class_cost: float = 0.4
    """Overlap that a match loses if the labels differ. Raising it splits an object whose label flickers."""
    score_worth: float = 0.21
    """Overlap that a strong detection gains over a weak one."""
    unseen_cost: float = 0.12
    """Overlap that a track loses to the others per second unseen."""
    widening: float = 0.42
    """Standard deviations of its place by which a prediction grows. Raising it finds lost objects further away."""
    memory_seconds: float = 1.5
    """How long a lost object is waited for. Raising it bridges longer occlusions, and hands more ids to strangers."""
    carry_seconds: float = 0.12
    """How long a missed object is shown at its prediction. Raising it draws more ghosts of objects that left."""
    least_evidence: float = 0.16
    """What the weakest detection adds towards the 1 at which a track is shown. Raising it shows clutter sooner."""
    most_evidence: float = 1.1
    """What a strong detection adds. From 1 up, it is shown at once."""
    sureness_power: float = 4.5
    """Raising it makes scores between weak and strong count as weaker."""
    evidence_to_carry: float = 3.0
    """What a track needs before it is shown through a miss. Raising it carries fewer."""
    weak_doubt: float = 3.6
    """How many times the variance of a strong detection's box a weak one's has."""
    motion: Literal["kalman", "decay"] = "kalman"
    """`decay` is CaTDet's model, which trusts each detection fully."""
    noise: Noise = NOISE


class Tracker:
    def __init__(self, fps: float, settings: TrackerSettings | None = None) -> None:
        if not 0 < fps < np.inf:
            raise EdgeshipError(f"fps is {fps}, but must be above 0.")
        self.fps, self.settings = fps, settings or TrackerSettings()
        self._model = Kalman(self.settings.noise) if self.settings.motion == "kalman" else ExponentialDecay()
        self.reset()

    def reset(self) -> None:
        self._motion, self._facts, self._last_id = self._model.start(np.empty((0, 4))), np.empty((5, 0)), 0

    @property
    def remembered_ids(self) -> set[int]:
        """Of the objects that are in view or may still come back."""
        return set(self._facts[ID].astype(int).tolist()) - {0}

    def update(self, found: Detections, camera: np.ndarray | None = None, frames: int = 1) -> Tracks:
        """`camera` is the 2×3 motion of the picture since the last update, which was `frames` ago."""
        self.predict(camera, frames)
        return self.correct(found)

    def predict(self, camera: np.ndarray | None = None, frames: int = 1) -> None:
        """The first half of `update`. Between the halves, `expected` says where to look."""
        self._model.predict(self._motion, seconds := frames / self.fps)
        if camera is not None:
            move_with_camera(self._motion, camera)
        self._facts[UNSEEN] += seconds

    def expected(self) -> Expected:
        _, _, _, evidence, unseen = self._facts
        frames_unseen = (unseen * self.fps).round()
        steady = (frames_unseen <= 1) & (evidence >= self.settings.evidence_to_carry)
        return Expected(self._boxes(slice(None)), frames_unseen, steady)

    def correct(self, found: Detections) -> Tracks:
        own = self.settings
        strength = (found.scores - own.weak_score) / (own.strong_score - own.weak_score)
        sureness = np.minimum(np.maximum(strength, 0), 1) ** own.sureness_power
        matched, tracks, is_new = cheapest_flow(*self._costs(found, strength >= 0, sureness))

        cxcywh, evidence = (
            found.xyxy @ TO_CENTRES,
            own.least_evidence + (own.most_evidence - own.least_evidence) * sureness,
        )
        self._model.correct(self._motion, tracks, cxcywh[matched], own.weak_doubt ** (1 - sureness[matched]))
        self._confirm(tracks, found.scores[matched], found.class_ids[matched], evidence[matched])
        self._forget()
        if is_new.any():
            self._start(cxcywh[is_new], found[is_new], evidence[is_new])
        return self._shown()

    def _costs(self, found: Detections, may_start: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of each detection's edges: to every track, to a new object, and to clutter."""
        own, widened = self.settings, self._motion[POSITION].copy()
        widened[:, 2:] *= 1 + own.widening * np.sqrt(np.minimum(self._motion[VARIANCE, :, :2], 1))
        known = own.unseen_cost * self._facts[UNSEEN] - pairwise_iou(found.xyxy, widened @ TO_CORNERS)
        known += own.other_class_cost * (found.class_ids[:, None] != self._facts[CLASS])
        # A score makes an object likelier than clutter, whether it is known or new.
        alone = own.score_worth * sureness - np.where(may_start, own.least_overlap, own.least_weak_overlap)
        return known, alone + FORBIDDEN * ~may_start, alone + FORBIDDEN * may_start

    def _confirm(self, tracks: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, evidence: np.ndarray) -> None:
        _, classes, last_scores, all_evidence, unseen = self._facts
        # A label changes only on a detection that is surer than the last.
        surer = scores >= last_scores[tracks]
        classes[tracks[surer]] = class_ids[surer]
        last_scores[tracks], unseen[tracks] = scores, 0
        all_evidence[tracks] += evidence

    def _forget(self) -> None:
        """A track that was never shown goes at its first miss."""
        kept = self._facts[UNSEEN] <= self.settings.memory_seconds * (self._facts[ID] > 0)
        if not kept.all():
            self._motion, self._facts = self._motion[:, kept], self._facts[:, kept]

    def _start(self, cxcywh: np.ndarray, found: Detections, evidence: np.ndarray) -> None:
        facts = np.zeros((5, len(found)))
        facts[CLASS], facts[SCORE], facts[EVIDENCE] = found.class_ids, found.scores, evidence
        self._motion = np.concatenate([self._motion, self._model.start(cxcywh)], axis=1)
        self._facts = np.concatenate([self._facts, facts], axis=1)

    def _shown(self) -> Tracks:
        ids, _, _, evidence, unseen = self._facts
        if len(unnamed := np.flatnonzero((evidence >= 1) & (ids == 0))):
            ids[unnamed] = np.arange(1, len(unnamed) + 1) + self._last_id
            self._last_id += len(unnamed)
        # At any frame rate, one missed frame is carried.
        carry = max(self.settings.carry_seconds, 1.001 / self.fps) * (evidence >= self.settings.evidence_to_carry)
        shown = np.flatnonzero((ids > 0) & (unseen <= carry))
        return Tracks(self._boxes(shown), ids[shown].astype(int), unseen[shown] > 0)

    def _boxes(self, tracks: np.ndarray | slice) -> Detections:
        xyxy = (self._motion[POSITION, tracks] @ TO_CORNERS).astype(np.float32)
        return Detections(xyxy, self._facts[SCORE][tracks].copy(), self._facts[CLASS][tracks].astype(int))
