"""The paper's policy: regions from ResNet-18's class activation maps, on five crops of one feature map."""

from pathlib import Path

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.runtime.framing import resize
from edgeship.runtime.regions import regions_around
from edgeship.runtime.runners import open_runner
from edgeship.video.offload.planner import Wish
from edgeship.video.offload.policies import Policy, Scene

INPUT_SIZE = (384, 640)
CROPS = ((0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5))
"""Four quadrants and the centre, by their corners, in halves of the map."""
THRESHOLD = 0.5
"""Between a crop's coldest and hottest cell."""
EMPTY_BELOW = 0.5
"""A box is empty if its peak is below this share of the frame's highest."""
MARGIN_CELLS = 0.25


def cam_policy(network: Path) -> Policy:
    """`network` is the ONNX file from `edgeship offload-cam`, which OpenCV runs."""
    run = open_runner(network, "opencv")

    def wish(scene: Scene) -> Wish:
        try:
            maps = run(resize(scene.rgb, INPUT_SIZE)[None])["maps"][0]
        except (cv2.error, KeyError):
            raise EdgeshipError(f"{network} was not made by `edgeship offload-cam`.") from None
        cells, peaks = hot_boxes(maps)
        cell = np.divide(scene.size, maps.shape[:2])[::-1]
        regions, members = regions_around(cells * np.tile(cell, 2), MARGIN_CELLS * cell.max(), scene.size)
        return Wish(regions, members, peaks * (cells[:, 2:] - cells[:, :2]).prod(axis=1), np.full(len(cells), np.nan))

    return Policy(wish, detects=False)


def hot_boxes(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From rows × columns × classes to boxes in cells, each with its peak as a share of the highest."""
    (height, width), boxes, peaks = (side // 2 for side in maps.shape[:2]), [], []
    for top, left in (np.multiply(CROPS, (height, width))).astype(int):
        crop = maps[top : top + height, left : left + width]
        # A class's logit is the mean of its map, so each crop is classified without another pass.
        heat = crop[..., crop.mean(axis=(0, 1)).argmax()]
        hot = heat > heat.min() + THRESHOLD * np.ptp(heat)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(hot.astype(np.uint8))
        for label, (x, y, across, down, _) in enumerate(stats[1:], 1):
            boxes.append((left + x, top + y, left + x + across, top + y + down))
            peaks.append(heat[labels == label].max())
    shares = np.array(peaks) / max([*peaks, 1e-9])
    return np.reshape(boxes, (-1, 4))[shares >= EMPTY_BELOW], shares[shares >= EMPTY_BELOW]
