"""Merges what the server saw in the regions with what the device saw in the shrunk frame."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from edgeship.runtime.detections import Detections, box_sides, pairwise_iou
from edgeship.video.offload.parcel import Parcel
from edgeship.video.offload.planner import Sharpness

SAME_OBJECT = 0.4


def fuse(local: Detections, device: Sharpness, answered: Detections, server: Sharpness, parcel: Parcel) -> Detections:
    """Each object's box and score are a mean of the two views, weighted by how well each could see it.

    A view that did not find the object gives it a score of 0. Outside the regions, the server has no weight.
    """
    overlaps = pairwise_iou(local.xyxy, answered.xyxy) * (local.class_ids[:, None] == answered.class_ids)
    ours, theirs = linear_sum_assignment(
        (overlaps >= SAME_OBJECT) * overlaps * np.outer(local.scores, answered.scores), maximize=True
    )
    agree = overlaps[ours, theirs] >= SAME_OBJECT
    ours, theirs = ours[agree], theirs[agree]
    found = Detections.merge([local, answered])
    sides = box_sides(found.xyxy)
    sent_scales = (parcel.regions.own(found.xyxy) * parcel.scales).max(axis=1).clip(max=server.scale)
    remote, near = _weight(server, sides * sent_scales), _weight(device, sides * min(1, device.scale))
    trust = remote / (remote + near + 1e-9)
    theirs = theirs + len(local)
    trust[ours] = trust[theirs]
    scores = found.scores * np.where(np.arange(len(found)) < len(local), 1 - trust, trust)
    xyxy, own = found.xyxy.copy(), trust[theirs, None]
    xyxy[theirs], scores[theirs] = own * xyxy[theirs] + (1 - own) * xyxy[ours], scores[theirs] + scores[ours]
    return Detections(xyxy, scores.astype(np.float32), found.class_ids)[np.delete(np.arange(len(found)), ours)]


def _weight(view: Sharpness, sides: np.ndarray) -> np.ndarray:
    """The pixels on the object, times the accuracy that the engine showed with that many."""
    return sides**2 * view.accuracy(sides)
