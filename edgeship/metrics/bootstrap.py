"""How far the difference between two detectors' mAP depends on which test images there happen to be."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

RESAMPLES = 400
CONFIDENCE = 0.95
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ClassMatches:
    """One class's detections, best first."""

    images: np.ndarray
    hits: np.ndarray
    """IoU thresholds × detections, as is `counted`."""
    counted: np.ndarray
    boxes_per_image: np.ndarray

    def average_precision(self, weights: np.ndarray) -> float:
        """COCO's AP50-95, with each image counted `weights` times."""
        boxes, own = weights @ self.boxes_per_image, weights[self.images]
        if not boxes:
            return np.nan
        total = 0.0
        for hits, counted in zip(self.hits, self.counted, strict=True):
            found = np.cumsum(own[hits])
            precision = found / np.maximum(np.cumsum(own * counted)[hits], 1)
            best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
            total += best_from_here[np.searchsorted(found / boxes, RECALLS)].mean()
        return total / len(self.hits)


def class_matches(evaluated: Iterable[Mapping[str, Any] | None], images: int) -> dict[int, ClassMatches]:
    """From COCOeval's results per image, by category id."""
    by_category = defaultdict(list)
    for entry in filter(None, evaluated):
        by_category[entry["category_id"]].append(entry)
    return {category: _matches(entries, images) for category, entries in by_category.items()}


def _matches(entries: list[Mapping[str, Any]], images: int) -> ClassMatches:
    boxes = np.zeros(images, int)
    for entry in entries:
        boxes[entry["image_id"] - 1] = np.count_nonzero(np.logical_not(entry["gtIgnore"]))
    order = np.argsort(-np.concatenate([entry["dtScores"] for entry in entries]), kind="stable")
    owners = np.repeat([entry["image_id"] - 1 for entry in entries], [len(entry["dtScores"]) for entry in entries])
    matched, ignored = (np.hstack([entry[key] for entry in entries])[:, order] > 0 for key in ("dtMatches", "dtIgnore"))
    return ClassMatches(owners[order], matched & ~ignored, ~ignored, boxes)


def mean_average_precision(
    matches: Mapping[int, ClassMatches], categories: Collection[int], weights: np.ndarray
) -> float:
    found = [ap for each in categories if not np.isnan(ap := matches[each].average_precision(weights))]
    return float(np.mean(found)) if found else np.nan


def paired_interval(
    first: Mapping[int, ClassMatches], second: Mapping[int, ClassMatches], categories: Collection[int], images: int
) -> tuple[float, float]:
    """Of first's mAP50-95 minus second's. Both see the same draws of images, so an image's difficulty cancels."""
    draws = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), RESAMPLES)
    changes = [
        mean_average_precision(first, categories, own) - mean_average_precision(second, categories, own)
        for own in draws
    ]
    low, high = np.nanquantile(changes, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
