"""From a network's raw outputs to boxes in the frame."""

from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import ModelSpec
from edgeship.runtime.anchors import anchors_cxcywh
from edgeship.runtime.detections import Detections, centred_in, xyxy_to_xywh
from edgeship.runtime.framing import Framing, Tile

Outputs = Mapping[str, np.ndarray]
CANDIDATES_PER_TILE = 3000
LARGEST_LOG_SIZE = 4.135  # TF-Vision's bound, log(1000 / 16)


class Decoder:
    def __init__(self, spec: ModelSpec, min_score: float | None = None) -> None:
        self.spec = spec
        self.min_score = spec.min_score if min_score is None else min_score
        if not 0 <= self.min_score <= 1:
            raise EdgeshipError(f"min_score is {self.min_score}, but must lie between 0 and 1.")
        bounded = np.clip(self.min_score, 1e-9, 1 - 1e-9)
        self._min_logit = np.float32(np.log(bounded / (1 - bounded)))
        self._anchors = anchors_cxcywh(spec.anchors, spec.input_size)
        self._box_scales = np.array(spec.anchors.box_scales, np.float32)
        columns = {"boxes": 4, "scores": len(spec.classes) + (spec.scoring == "softmax")}
        self._shapes = {name: (1, len(self._anchors), count) for name, count in columns.items()}

    def __call__(self, outputs: Iterable[Outputs], framing: Framing) -> Detections:
        """Takes the outputs of each tile. Returns the best detection first."""
        if len(framing.tiles) == 1:
            return self._in_frame(self._candidates(*outputs), framing, 1)
        return self.of_tiles(((raw, [tile]) for raw, tile in zip(outputs, framing.tiles, strict=True)), framing)

    def of_tiles(self, outputs: Iterable[tuple[Outputs, Sequence[Tile]]], framing: Framing) -> Detections:
        """Takes the outputs of each input, with the tiles that lay on it."""
        parts = [_in_territories(self._candidates(raw), tiles) for raw, tiles in outputs]
        return self._in_frame(Detections.merge(parts), framing, len(parts)) if parts else Detections.empty()

    def _in_frame(self, found: Detections, framing: Framing, inputs: int) -> Detections:
        height, width = framing.frame_size
        xyxy = np.minimum(np.maximum(found.xyxy / framing.scale_xyxy, 0), np.array([width, height] * 2, np.float32))
        in_frame = (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])
        found = Detections(xyxy, found.scores, found.class_ids)[in_frame]
        return suppress_overlaps(found, self.spec.nms_iou)[: self.spec.max_detections * inputs]

    def _candidates(self, raw: Outputs) -> Detections:
        if (shapes := {name: output.shape for name, output in raw.items()}) != self._shapes:
            raise EdgeshipError(
                f"The engine returns {shapes}, but its model.json needs {self._shapes}. Convert it again."
            )
        logits = raw["scores"][0]
        if self.spec.scoring == "softmax":
            logits = _softmax_to_logits(logits)
        flat = logits.reshape(-1)
        chosen = np.flatnonzero(flat >= self._min_logit)
        if len(chosen) > CANDIDATES_PER_TILE:
            chosen = chosen[np.argpartition(-flat[chosen], CANDIDATES_PER_TILE)[:CANDIDATES_PER_TILE]]
        rows, class_ids = np.divmod(chosen, logits.shape[1])
        xyxy = offsets_to_xyxy(raw["boxes"][0].take(rows, axis=0) / self._box_scales, self._anchors.take(rows, axis=0))
        return Detections(xyxy, 1 / (1 + np.exp(-flat[chosen])), class_ids)


def offsets_to_xyxy(offsets: np.ndarray, anchors_cxcywh: np.ndarray) -> np.ndarray:
    """`offsets` are (dy, dx, log height, log width), relative to the anchors' sizes."""
    sizes = anchors_cxcywh[:, 2:]
    centres = anchors_cxcywh[:, :2] + offsets[:, 1::-1] * sizes
    halves = np.exp(np.minimum(offsets[:, :1:-1], LARGEST_LOG_SIZE)) * sizes / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def suppress_overlaps(found: Detections, iou: float) -> Detections:
    """Greedy non-maximum suppression within each class, best first."""
    if not len(found):
        return found
    kept = cv2.dnn.NMSBoxesBatched(xyxy_to_xywh(found.xyxy), found.scores, found.class_ids.astype(np.int32), 0, iou)  # type: ignore[arg-type]
    return found[np.asarray(kept, np.intp)]


def _softmax_to_logits(scores: np.ndarray) -> np.ndarray:
    """Per class, the logit whose sigmoid is the softmax probability."""
    shares = np.exp(np.ascontiguousarray(scores.T) - scores.max(axis=1)) + 1e-12
    return np.log(shares[1:] / np.maximum(shares.sum(axis=0) - shares[1:], 1e-12)).T


def _in_territories(found: Detections, tiles: Sequence[Tile]) -> Detections:
    offsets = np.array([(tile.left, tile.top) * 2 for tile in tiles], np.float32)
    kept, owners = np.nonzero(centred_in(found.xyxy, np.array([tile.territory for tile in tiles]) - offsets))
    return Detections(found.xyxy[kept] + offsets[owners], found.scores[kept], found.class_ids[kept])
