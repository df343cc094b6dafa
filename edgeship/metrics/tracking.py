"""HOTA (arXiv:2009.07736), CLEAR's MOTA and IDF1, as TrackEval computes them."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from edgeship.metrics.matching import MATCH_IOU
from edgeship.runtime.detections import pairwise_iou

HOTA_THRESHOLDS = np.arange(1, 20) / 20

ROUNDING = np.finfo(float).eps


class Labelled(NamedTuple):
    """One frame's boxes with their ids."""

    xyxy: np.ndarray
    ids: np.ndarray


class _Frame(NamedTuple):
    truth: np.ndarray
    """Ids as indices from 0, as is `found`."""
    found: np.ndarray
    iou: np.ndarray


@dataclass(frozen=True)
class TrackingCounts:
    """Sums, so that those of several sequences add up."""

    true_boxes: int
    found_boxes: int
    hits: np.ndarray
    """Per HOTA threshold, as is `association`."""
    association: np.ndarray
    clear_hits: int
    switches: int
    identity_hits: int

    @classmethod
    def total(cls, parts: Iterable["TrackingCounts"]) -> "TrackingCounts":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))  # type: ignore[arg-type]

    @property
    def hota(self) -> float:
        return float(np.sqrt(self.association / np.maximum(self.true_boxes + self.found_boxes - self.hits, 1)).mean())

    @property
    def mota(self) -> float:
        return (2 * self.clear_hits - self.found_boxes - self.switches) / max(self.true_boxes, 1)

    @property
    def idf1(self) -> float:
        return 2 * self.identity_hits / max(self.true_boxes + self.found_boxes, 1)


def score_tracks(truth: Sequence[Labelled], found: Sequence[Labelled]) -> TrackingCounts:
    """Takes one sequence, frame by frame."""
    (true_ids, true_lengths), (found_ids, found_lengths) = (
        np.unique(np.concatenate([np.empty(0, int), *(frame.ids for frame in own)]), return_counts=True)
        for own in (truth, found)
    )
    frames = [
        _Frame(
            true_ids.searchsorted(a.ids),
            found_ids.searchsorted(b.ids),
            pairwise_iou(a.xyxy.astype(float), b.xyxy.astype(float)),
        )
        for a, b in zip(truth, found, strict=True)
        if len(a.ids) and len(b.ids)
    ]
    lengths = true_lengths[:, None] + found_lengths
    hits, association = _hota(frames, lengths)
    clear_hits, switches = _clear(frames, len(true_ids))
    together = np.zeros(lengths.shape, int)
    for frame in frames:
        together[frame.truth[:, None], frame.found] += frame.iou >= MATCH_IOU
    identity_hits = int(together[linear_sum_assignment(together, maximize=True)].sum())
    return TrackingCounts(
        int(true_lengths.sum()), int(found_lengths.sum()), hits, association, clear_hits, switches, identity_hits
    )


def _hota(frames: Sequence[_Frame], lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes are matched so as to favour the pairs of tracks that agree over the whole sequence."""
    soft = np.zeros(lengths.shape)
    for truth, found, iou in frames:
        soft[truth[:, None], found] += iou / np.maximum(iou.sum(0) + iou.sum(1)[:, None] - iou, ROUNDING)
    alignment, pairs, overlaps = soft / (lengths - soft), [np.empty(0, int)], [np.empty(0)]
    for truth, found, iou in frames:
        rows, columns = linear_sum_assignment(alignment[truth[:, None], found] * iou, maximize=True)
        pairs.append(truth[rows] * lengths.shape[1] + found[columns])
        overlaps.append(iou[rows, columns])
    pair, overlap = np.concatenate(pairs), np.concatenate(overlaps)
    hits, association = np.zeros((2, len(HOTA_THRESHOLDS)))
    for at, threshold in enumerate(HOTA_THRESHOLDS):
        matched, counts = np.unique(pair[overlap >= threshold - ROUNDING], return_counts=True)
        hits[at], association[at] = counts.sum(), (counts**2 / (lengths.ravel()[matched] - counts)).sum()
    return hits, association


def _clear(frames: Sequence[_Frame], objects: int) -> tuple[int, int]:
    """A match of the frame before stands for as long as it overlaps enough."""
    (ever, just_now), hits, switches = np.full((2, objects), -1), 0, 0
    for truth, found, iou in frames:
        worth = (1000 * (just_now[truth, None] == found) + iou) * (iou >= MATCH_IOU - ROUNDING)
        rows, columns = linear_sum_assignment(worth, maximize=True)
        real = worth[rows, columns] > 0
        matched, partners = truth[rows[real]], found[columns[real]]
        hits, switches = hits + len(matched), switches + int(((ever[matched] >= 0) & (ever[matched] != partners)).sum())
        just_now[:] = -1
        ever[matched] = just_now[matched] = partners
    return hits, switches
