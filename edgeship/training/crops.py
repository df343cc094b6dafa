"""Batches of augmented crops, at the scale at which the model will run."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edgeship.formats.dataset import Example
from edgeship.formats.images import read_rgb
from edgeship.formats.model import ModelSpec
from edgeship.runtime.framing import PADDING, Framing, framing
from edgeship.training.recipe import Recipe

IGNORED, NO_BOX = -1, -2
CACHE_BYTES = 128 << 20
AROUND_AN_OBJECT = 0.75
"""The share of crops that are placed around an object. The rest fall anywhere, to teach the background."""
LOG_ZOOM, LOG_ASPECT, COLOUR = 0.18, 0.08, 0.15
LEAST_VISIBLE = 0.85
"""An object that a crop cuts to less than this share is ignored there."""


class Batch(NamedTuple):
    images: np.ndarray
    yxyx: np.ndarray
    """Batch × boxes × 4, in TF-Vision's order, padded with -1."""
    labels: np.ndarray
    """A class id, IGNORED or NO_BOX."""


class Crops:
    """A batch depends only on the seed, the step and the replica, so a resumed run sees what it would have seen."""

    def __init__(self, examples: Sequence[Example], spec: ModelSpec, recipe: Recipe) -> None:
        self.examples, self.spec, self.recipe = examples, spec, recipe
        counts = np.bincount(
            np.concatenate([each.class_ids[~each.ignored] for each in examples]), minlength=len(spec.classes)
        )
        # Rare classes are shown more often, though not so often as to be learned by heart.
        self._class_weights = np.maximum(counts, 1) ** -0.5
        weights = np.array([self._box_weights(each).sum() for each in examples])
        self._image_odds = np.cumsum(
            AROUND_AN_OBJECT * weights / weights.sum() + (1 - AROUND_AN_OBJECT) / len(examples)
        )
        largest = max(3 * np.prod(self._framing(each).scaled_size) for each in examples)
        self._scaled_image = lru_cache(int(CACHE_BYTES // largest))(self._read_scaled)

    def batch(self, step: int, replica: int = 0) -> Batch:
        random = np.random.default_rng([self.recipe.seed, step, replica])
        crops: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        while (missing := self.recipe.batch_size - len(crops)) > 0:
            index = int(np.searchsorted(self._image_odds, random.uniform(0, self._image_odds[-1])))
            image = self._scaled_image(index)
            crops += [
                self._crop(self.examples[index], image, random)
                for _ in range(min(missing, self.recipe.crops_per_image))
            ]
        most = max(1, *(len(labels) for _, _, labels in crops))
        yxyx, labels = np.full((len(crops), most, 4), -1, np.float32), np.full((len(crops), most), NO_BOX, np.int32)
        for row, (_, xyxy, own) in enumerate(crops):
            yxyx[row, : len(own)], labels[row, : len(own)] = xyxy[:, [1, 0, 3, 2]], own
        return Batch(np.stack([image for image, _, _ in crops]), yxyx, labels)

    def _framing(self, example: Example) -> Framing:
        return framing(self.spec.plan, self.spec.input_size, example.size)

    def _read_scaled(self, index: int) -> np.ndarray:
        return self._framing(self.examples[index]).scaled(read_rgb(self.examples[index].path))

    def _box_weights(self, example: Example) -> np.ndarray:
        return self._class_weights[example.class_ids] * ~example.ignored

    def _crop(
        self, example: Example, image: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        side = self.recipe.crop
        corners = (example.xyxy * self._framing(example).scale_xyxy).reshape(-1, 2, 2)
        zoom = np.exp(random.uniform(-LOG_ZOOM, LOG_ZOOM) + random.uniform(-LOG_ASPECT, LOG_ASPECT, 2))
        centre = _choose_centre(corners, self._box_weights(example), np.array(image.shape[1::-1]), side / zoom, random)
        scale = zoom * np.where(random.random(2) < (0.5, 0.5 * self.recipe.flip_vertical), -1, 1)
        shift = side / 2 - centre * scale
        # Box corners lie between pixels, and OpenCV counts from their centres.
        matrix = np.column_stack([np.diag(scale), shift + scale / 2 - 0.5])
        pixels = cv2.warpAffine(image, matrix, (side, side), borderValue=(PADDING,) * 3)
        moved = np.sort(corners * scale + shift, axis=1)
        clipped = moved.clip(0, side)
        visible = _areas(clipped) / np.minimum(_areas(moved), side**2)
        labels = np.where(example.ignored | (visible < LEAST_VISIBLE), IGNORED, example.class_ids)
        return _recolour(pixels, random), clipped[visible > 0].reshape(-1, 4), labels[visible > 0]


def _choose_centre(
    corners: np.ndarray, weights: np.ndarray, frame: np.ndarray, extent: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    if weights.any() and random.random() < AROUND_AN_OBJECT:
        centre = random.choice(corners, p=weights / weights.sum()).mean(axis=0) + random.uniform(-0.4, 0.4, 2) * extent
    else:
        centre = random.uniform(0, frame)
    # A crop may hang a little over the frame, as the padded input does.
    margin = np.minimum(0.4 * extent, frame / 2)
    return centre.clip(margin, frame - margin)


def _areas(corners: np.ndarray) -> np.ndarray:
    return (corners[:, 1] - corners[:, 0]).prod(axis=1)


def _recolour(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    contrast, brightness, *tint = random.uniform(-COLOUR, COLOUR, 5)
    levels = (np.arange(256)[:, None] - PADDING) * np.exp(contrast) + PADDING + 100 * brightness + 25 * np.array(tint)
    return cv2.LUT(pixels, levels.clip(0, 255).astype(np.uint8)[None])
