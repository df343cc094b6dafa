"""Which detections are right, one image at a time, and the F1 of that."""

from dataclasses import dataclass

import numpy as np

from edgeship.formats.dataset import Example
from edgeship.runtime.detections import Detections, pairwise_iou

MATCH_IOU = 0.5
WRONG, IGNORED = -1, -2


def match(found: Detections, example: Example) -> np.ndarray:
    """Per detection: the index of its object, WRONG or IGNORED. As in COCO, the best scores choose first."""
    same_class = found.class_ids[:, None] == example.class_ids
    overlaps = pairwise_iou(found.xyxy, example.xyxy) * (same_class & ~example.ignored)
    objects = np.where((in_ignored(found.xyxy, example) & same_class).any(axis=1), IGNORED, WRONG)
    candidates = np.flatnonzero((overlaps >= MATCH_IOU).any(axis=1))
    for at in candidates[np.argsort(-found.scores[candidates], kind="stable")]:
        if overlaps[at, best := overlaps[at].argmax()] >= MATCH_IOU:
            objects[at], overlaps[:, best] = best, 0
    return objects


def in_ignored(xyxy: np.ndarray, example: Example) -> np.ndarray:
    """Boxes × labelled boxes: half of the box lies in that ignored region."""
    low, high = np.maximum(xyxy[:, None, :2], example.xyxy[:, :2]), np.minimum(xyxy[:, None, 2:], example.xyxy[:, 2:])
    areas = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1, keepdims=True)
    return example.ignored & (np.maximum(high - low, 0).prod(axis=2) >= MATCH_IOU * areas)


@dataclass(frozen=True)
class F1Counts:
    hits: int = 0
    detections: int = 0
    objects: int = 0

    @classmethod
    def of(cls, found: Detections, example: Example) -> "F1Counts":
        objects = match(found, example)
        return cls(int((objects >= 0).sum()), int((objects != IGNORED).sum()), int((~example.ignored).sum()))

    def __add__(self, other: "F1Counts") -> "F1Counts":
        return F1Counts(self.hits + other.hits, self.detections + other.detections, self.objects + other.objects)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(1, self.detections + self.objects)
