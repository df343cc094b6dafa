from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgeship import Detections
from edgeship.formats.dataset import Example, to_coco
from edgeship.metrics.bootstrap import mean_average_precision
from edgeship.metrics.detection import GroundTruth

CLASSES = ("a", "b", "c")


def example(random, boxes, classes=3, ignored=0.15):
    corners = random.integers(0, 900, (boxes, 2))
    xyxy = np.hstack([corners, corners + random.integers(8, 90, (boxes, 2))]).astype(np.float32)
    return Example(Path(), "", (1000, 1000), xyxy, random.integers(0, classes, boxes), random.random(boxes) < ignored)


def exactly(truth):
    return Detections(truth.xyxy, np.ones(len(truth.xyxy), np.float32), truth.class_ids)


@pytest.mark.parametrize("seed", range(5))
def test_equals_pycocotools(seed):
    random = np.random.default_rng(seed)
    examples = [example(random, random.integers(0, 25)) for _ in range(12)]
    found = []
    for each in examples:
        near = random.choice(len(each.xyxy), len(each.xyxy) * 2) if len(each.xyxy) else np.empty(0, int)
        labels = np.where(random.random(len(near)) < 0.8, each.class_ids[near], 0)
        found.append(
            Detections(
                each.xyxy[near] + random.uniform(-3.5, 3.5, (len(near), 4)), random.random(len(near)).round(1), labels
            )
        )
    reference = COCO()
    reference.dataset = to_coco(examples, CLASSES)
    reference.createIndex()
    results = [
        {"image_id": image_id, "category_id": class_id + 1, "score": score, "bbox": [*box[:2], *(box[2:] - box[:2])]}
        for image_id, each in enumerate(found, 1)
        for box, score, class_id in zip(each.xyxy, each.scores, each.class_ids, strict=True)
    ]
    evaluation = COCOeval(reference, reference.loadRes(results), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    ours = GroundTruth(examples, CLASSES).score(found, CLASSES)
    assert 0.1 < ours.map50_95 < ours.map50 < 0.95
    assert (ours.map50_95, ours.map50) == pytest.approx(evaluation.stats[:2], abs=1e-9)
    assert ours.classes["b"].ap50 == pytest.approx(evaluation.eval["precision"][0, :, 1, 0, 2].mean(), abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_weighing_images_equals_scoring_a_resample_of_them(seed):
    random = np.random.default_rng(seed)
    examples = [example(random, random.integers(0, 25)) for _ in range(12)]
    found = [
        Detections(
            each.xyxy + random.uniform(-3.5, 3.5, each.xyxy.shape), random.random(len(each.xyxy)), each.class_ids
        )[::-1][2:]
        for each in examples
    ]
    drawn = random.integers(0, 12, 12)
    resampled = GroundTruth([examples[at] for at in drawn], CLASSES).score([found[at] for at in drawn], CLASSES)
    matches = GroundTruth(examples, CLASSES).matches(found, CLASSES)
    assert mean_average_precision(matches, (1, 2, 3), np.bincount(drawn, minlength=12)) == pytest.approx(
        resampled.map50_95
    )


def test_a_crowded_image_can_be_found_whole():
    crowd = example(np.random.default_rng(0), 300, classes=1, ignored=0)
    assert GroundTruth([crowd], CLASSES).score([exactly(crowd)], CLASSES).map50 == pytest.approx(1)


def test_classes_are_matched_by_name_and_finding_nothing_scores_zero():
    truth = GroundTruth([example(np.random.default_rng(0), 30)], CLASSES)
    swapped = truth.score([exactly(truth.examples[0])], ("b", "unknown", "c"))
    assert [each.ap50 for each in swapped.classes.values()] == pytest.approx([0, 0, 1], abs=0.01)
    assert truth.score([Detections.empty()], CLASSES).map50 == 0
