"""Pictures for the report."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from edgeship.runtime.drawing import draw
from edgeship.runtime.framing import resize
from edgeship.split.baselines import tile_channels
from edgeship.split.detector import SplitDetector

CELL_WIDTH, GAP = 480, 6
SHOWN_CHANNELS = 9
WHITE = 255


def grid(images: Sequence[np.ndarray], columns: int) -> np.ndarray:
    """Each image is fitted into a cell of the first one's shape."""
    height = min(2 * CELL_WIDTH, max(1, round(CELL_WIDTH * images[0].shape[0] / images[0].shape[1])))
    columns = min(columns, len(images))
    sheet = np.full((-(-len(images) // columns) * (height + GAP), columns * (CELL_WIDTH + GAP), 3), WHITE, np.uint8)
    for index, image in enumerate(images):
        scale = min(height / image.shape[0], CELL_WIDTH / image.shape[1])
        cell = resize(image, (max(1, round(image.shape[0] * scale)), max(1, round(image.shape[1] * scale))))
        top, left = index // columns * (height + GAP), index % columns * (CELL_WIDTH + GAP)
        sheet[top : top + cell.shape[0], left : left + cell.shape[1]] = cell
    return sheet[:-GAP, :-GAP]


def repairs(
    detector: SplitDetector, rgb: np.ndarray, clean: np.ndarray, repaired: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Per method, the detections above some channels of its features."""
    channels = np.argsort(-clean[0].std(axis=(0, 1)))[:SHOWN_CHANNELS]
    low, high = np.percentile(clean[0][..., channels], (1, 99), axis=(0, 1))
    above, below = [], []
    for name, features in {**repaired, "no loss": clean}.items():
        found = detector.detect(features, rgb.shape[:2])
        above.append(draw(rgb, found[found.scores >= detector.spec.min_score], detector.classes))
        shown = tile_channels(((features[0][..., channels] - low) / (high - low + 1e-6)).clip(0, 1) * WHITE).astype(
            np.uint8
        )
        size = (CELL_WIDTH, CELL_WIDTH * len(shown) // shown.shape[1])
        panel = cv2.cvtColor(cv2.resize(shown, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2RGB)
        cv2.rectangle(panel, (0, 0), (CELL_WIDTH, 30), (WHITE,) * 3, cv2.FILLED)
        below.append(cv2.putText(panel, name, (6, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 1, cv2.LINE_AA))
    return grid(above + below, columns=len(above))
