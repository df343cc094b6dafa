"""CaTDet's mean delay: how many frames pass before a new object is detected."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edgeship.formats.dataset import NO_TRACK, Example
from edgeship.metrics.matching import IGNORED, match
from edgeship.runtime.detections import Detections

PRECISION = 0.8


def mean_delay(frames: Sequence[Example], found: Sequence[Detections], precision: float = PRECISION) -> float | None:
    """The mean over the classes, at the lowest threshold at which their mean precision is `precision`.

    An object that is never detected counts with its whole span. None if no threshold is that precise.
    """
    objects = [match(own, frame) for own, frame in zip(found, frames, strict=True)]
    threshold = _threshold(Detections.merge(found), np.concatenate(objects), precision)
    if threshold is None:
        return None
    sightings: dict[tuple, list[tuple[int, bool]]] = defaultdict(list)
    for frame, own, matched in zip(frames, found, objects, strict=True):
        detected = set(matched[own.scores >= threshold].tolist())
        for at, track_id in enumerate(() if frame.track_ids is None else frame.track_ids.tolist()):
            if track_id != NO_TRACK and not frame.ignored[at]:
                sightings[frame.class_ids[at], frame.video, track_id].append((frame.frame or 0, at in detected))
    delays = defaultdict(list)
    for (class_id, *_), own_sightings in sightings.items():
        first, last = min(own_sightings)[0], max(own_sightings)[0]
        delays[class_id].append(min((number for number, seen in own_sightings if seen), default=last + 1) - first)
    return float(np.mean([np.mean(own) for own in delays.values()])) if delays else None


def _threshold(found: Detections, objects: np.ndarray, precision: float) -> float | None:
    """A class counts from its first detection on."""
    counted = np.flatnonzero(objects != IGNORED)
    order = counted[np.argsort(-found.scores[counted], kind="stable")]
    scores, class_ids, right = found.scores[order], found.class_ids[order], objects[order] >= 0
    precisions, classes = np.zeros((2, len(order)))
    for class_id in np.unique(class_ids):
        so_far = np.cumsum(own := class_ids == class_id)
        precisions += np.cumsum(own & right) / np.maximum(so_far, 1)
        classes += so_far > 0
    last_of_its_score = np.diff(scores, append=-1) < 0
    precise = scores[last_of_its_score & (precisions >= precision * classes)]
    return float(precise[-1]) if len(precise) else None
