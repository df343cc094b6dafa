"""Detections drawn on their image."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from edgeship.runtime.detections import Detections

GOLDEN_TURN = 0.618


def draw(rgb: np.ndarray, found: Detections, classes: Sequence[str]) -> np.ndarray:
    captions = [f"{classes[at]} {score:.2f}" for at, score in zip(found.class_ids, found.scores, strict=True)]
    return draw_boxes(rgb, found.xyxy, captions, found.class_ids)


def draw_boxes(rgb: np.ndarray, xyxy: np.ndarray, captions: Sequence[str], colour_ids: np.ndarray) -> np.ndarray:
    """A copy, with the first boxes on top."""
    picture, zoom = rgb.copy(), max(1.0, max(rgb.shape) / 900)
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.35 * zoom)
    boxes = zip(xyxy.round().astype(int).tolist(), captions, colour_ids.tolist(), strict=True)
    for (left, top, right, bottom), text, colour_id in reversed(list(boxes)):
        colour = [255 * part for part in colorsys.hsv_to_rgb((0.13 + colour_id * GOLDEN_TURN) % 1, 0.7, 1)]
        cv2.rectangle(picture, (left, top), (right, bottom), colour, round(zoom))
        (width, height), _ = cv2.getTextSize(text, *font, 1)
        baseline = max(top - 2, height)
        cv2.rectangle(picture, (left, baseline - height), (left + width, baseline + 2), colour, cv2.FILLED)
        cv2.putText(picture, text, (left, baseline), *font, (0, 0, 0), 1, cv2.LINE_AA)
    return picture
