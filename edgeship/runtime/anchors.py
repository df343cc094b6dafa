"""Anchors, derived from a rule and the input's shape."""

import math

import numpy as np

from edgeship.formats.model import AnchorLevel, AnchorRule, Size


def anchors_cxcywh(rule: AnchorRule, input_size: Size) -> np.ndarray:
    """In the order of a network's outputs: by level, row, column and size."""
    return np.concatenate([_level(level, input_size) for level in rule.levels]).astype(np.float32)


def _level(level: AnchorLevel, input_size: Size) -> np.ndarray:
    xs, ys = (
        # A stride such as 300 / 19 must give 19 cells, not 20.
        offset + stride * np.arange(math.ceil(length / stride - 1e-3))
        for length, stride, offset in zip(input_size[::-1], level.stride, level.offset, strict=True)
    )
    centres = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return np.hstack([centres.repeat(len(level.sizes), axis=0), np.tile(level.sizes, (len(centres), 1))])
