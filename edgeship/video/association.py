"""One frame's minimum-cost flow: each detection goes to a known object, to a new one, or to clutter."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment


class Flow(NamedTuple):
    detections: np.ndarray
    """Those that go to known objects, which are `tracks`."""
    tracks: np.ndarray
    new: np.ndarray
    """A mask of the detections. What is neither known nor new is clutter."""


def cheapest_flow(known: np.ndarray, new: np.ndarray, clutter: np.ndarray) -> Flow:
    """Takes the edges' costs: detections × tracks, and one each per detection.

    Only a known object has a capacity, of one. So a detection's other choice is fixed, and what is left is to assign
    the savings over that choice.
    """
    savings = np.minimum(new, clutter)[:, None] - known
    detections, tracks = linear_sum_assignment(np.maximum(savings, 0), maximize=True)
    worthwhile = savings[detections, tracks] > 0
    is_new = new < clutter
    is_new[detections := detections[worthwhile]] = False
    return Flow(detections, tracks[worthwhile], is_new)
