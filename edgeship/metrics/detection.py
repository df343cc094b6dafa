"""COCO mean average precision."""

from collections.abc import Sequence

import hotcoco
import numpy as np

from edgeship.formats.dataset import Example, to_coco
from edgeship.formats.images import read_rgb
from edgeship.formats.scores import Accuracy, ClassAccuracy
from edgeship.metrics.bootstrap import ClassMatches, class_matches
from edgeship.runtime.detections import Detections, xyxy_to_xywh
from edgeship.runtime.detector import Detector

SCORING_MIN_SCORE = 0.01
"""Average precision needs the weak detections too."""
COCO_MAX_DETECTIONS = 100


class GroundTruth:
    def __init__(self, examples: Sequence[Example], classes: Sequence[str]) -> None:
        self.examples = examples
        self.classes = classes
        self._coco = hotcoco.COCO(to_coco(examples, classes))
        counts = np.array([np.bincount(each.class_ids[~each.ignored], minlength=len(classes)) for each in examples])
        self.boxes = counts.sum(axis=0).tolist()
        # COCO's limit per image and class would cap the recall on crowded aerial scenes.
        self._max_detections = COCO_MAX_DETECTIONS if counts.max() <= COCO_MAX_DETECTIONS else 2 * int(counts.max())

    def score_detector(self, detector: Detector) -> Accuracy:
        return self.score([detector(read_rgb(example.path)) for example in self.examples], detector.classes)

    def score(self, detections: Sequence[Detections], names: Sequence[str]) -> Accuracy:
        """Takes one entry per example. Classes are matched by name; one with no boxes here is left out of the means."""
        evaluation = self._evaluated(detections, names)
        evaluation.accumulate()
        by_iou_and_class = np.asarray(evaluation.eval["precision"])[..., 0, 0].mean(axis=1)  # type: ignore[index]
        classes = {
            name: ClassAccuracy(boxes=boxes, ap50=ap[0], ap50_95=ap.mean())
            for name, boxes, ap in zip(self.classes, self.boxes, by_iou_and_class.T, strict=True)
            if boxes
        }
        return Accuracy(
            map50=float(np.mean([each.ap50 for each in classes.values()])),
            map50_95=float(np.mean([each.ap50_95 for each in classes.values()])),
            classes=classes,
        )

    def matches(self, detections: Sequence[Detections], names: Sequence[str]) -> dict[int, ClassMatches]:
        """By category id, which counts from 1."""
        return class_matches(self._evaluated(detections, names).eval_imgs, len(self.examples))

    def _evaluated(self, detections: Sequence[Detections], names: Sequence[str]) -> hotcoco.COCOeval:
        category_ids = np.array([self.classes.index(name) + 1 if name in self.classes else 0 for name in names])
        rows = np.concatenate(
            [
                np.column_stack(
                    [
                        np.full(len(found), image_id),
                        xyxy_to_xywh(found.xyxy),
                        found.scores,
                        category_ids[found.class_ids],
                    ]
                )
                for image_id, found in enumerate(detections, 1)
            ]
        )
        evaluation = hotcoco.COCOeval(self._coco, self._coco.load_res(rows[rows[:, -1] > 0].astype(float)), "bbox")
        evaluation.params.max_dets = [self._max_detections]
        evaluation.params.area_rng, evaluation.params.area_rng_lbl = [[0, 1e10]], ["all"]
        evaluation.evaluate()
        return evaluation
