"""The type that every detector returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Detections:
    xyxy: np.ndarray
    """N×4 float32: left, top, right, bottom, in pixels."""
    scores: np.ndarray
    class_ids: np.ndarray

    @classmethod
    def empty(cls) -> "Detections":
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64))

    @classmethod
    def merge(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_ids for part in parts]),
        )

    @classmethod
    def from_json(cls, rows: Sequence[dict[str, Any]], classes: Sequence[str]) -> "Detections":
        return cls(
            np.array([row["box"] for row in rows], np.float32).reshape(-1, 4),
            np.array([row["score"] for row in rows], np.float32),
            np.array([classes.index(row["label"]) for row in rows], np.int64),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, selection: np.ndarray | slice) -> "Detections":
        return Detections(self.xyxy[selection], self.scores[selection], self.class_ids[selection])

    def to_json(self, classes: Sequence[str]) -> list[dict[str, Any]]:
        boxes, scores = self.xyxy.astype(float).round(2).tolist(), self.scores.astype(float).round(4).tolist()
        return [
            {"label": classes[class_id], "score": score, "box": box}
            for class_id, score, box in zip(self.class_ids.tolist(), scores, boxes, strict=True)
        ]


def xyxy_to_xywh(xyxy: np.ndarray) -> np.ndarray:
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


def box_sides(xyxy: np.ndarray) -> np.ndarray:
    """Of the squares with the same areas."""
    return np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1))


def centred_in(xyxy: np.ndarray, territories: np.ndarray) -> np.ndarray:
    """Boxes × territories, both as xyxy. A centre on the line between two territories belongs to the later one."""
    centres = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
    return ((centres >= territories[:, :2]) & (centres < territories[:, 2:])).all(axis=2)


def doubt(scores: np.ndarray) -> np.ndarray:
    """1 for a score of a half, and 0 for what is surely an object, or surely none."""
    return 4 * scores * (1 - scores)


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of boxes as xyxy: first × second."""
    (x0, y0, x1, y1), (left, top, right, bottom) = first.T[..., None], second.T
    shared = np.maximum(np.minimum(x1, right) - np.maximum(x0, left), 0)
    shared *= np.maximum(np.minimum(y1, bottom) - np.maximum(y0, top), 0)
    return shared / np.maximum((x1 - x0) * (y1 - y0) + (right - left) * (bottom - top) - shared, 1e-12)
