"""The two losses. In both, an anchor in an ignored region is neither object nor background."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from official.vision.ops import box_ops

from edgeship.formats.model import AnchorRule, Size
from edgeship.runtime.anchors import anchors_cxcywh
from edgeship.training.crops import IGNORED, Batch

ANCHORS_PER_OBJECT = 7
CENTRE_WEIGHT = 30.0
"""How much an anchor's distance from an object's centre counts against it, beside a difference in size."""
BOX_WEIGHT = 8.0
LEAST_QUALITY = 0.05
"""So that an object whose boxes all miss it is still learned."""
MATCH_IOU = 0.5
NEGATIVES_PER_POSITIVE = 3


@dataclass(frozen=True)
class Anchors:
    yxyx: np.ndarray
    box_scales: tuple[float, ...]
    reach: float
    """An anchor this near to a box's centre counts as inside it, so that the smallest box has some."""

    @classmethod
    def of(cls, rule: AnchorRule, size: Size) -> "Anchors":
        cxcywh = anchors_cxcywh(rule, size)
        centres, halves = cxcywh[:, 1::-1], cxcywh[:, :1:-1] / 2
        return cls(np.hstack([centres - halves, centres + halves]), rule.box_scales, 0.75 * rule.levels[0].stride[0])

    @property
    def centres(self) -> np.ndarray:
        return ((self.yxyx[:, :2] + self.yxyx[:, 2:]) / 2).T

    def inside(self, yxyx: tf.Tensor) -> tf.Tensor:
        """Batch × boxes × anchors."""
        y0, x0, y1, x1 = tf.split(yxyx, 4, axis=-1)
        y, x = self.centres
        return (tf.abs(y - (y0 + y1) / 2) <= tf.maximum((y1 - y0) / 2, self.reach)) & (
            tf.abs(x - (x0 + x1) / 2) <= tf.maximum((x1 - x0) / 2, self.reach)
        )

    def misfit(self, yxyx: tf.Tensor) -> tf.Tensor:
        """Batch × boxes × anchors: how far apart they are in place and in size, relative to the box."""
        y0, x0, y1, x1 = tf.split(yxyx, 4, axis=-1)
        y, x = self.centres
        height, width = tf.maximum(y1 - y0, 1), tf.maximum(x1 - x0, 1)
        distance = tf.square((y - (y0 + y1) / 2) / height) + tf.square((x - (x0 + x1) / 2) / width)
        areas = (self.yxyx[:, 2:] - self.yxyx[:, :2]).prod(axis=1)
        return CENTRE_WEIGHT * distance + tf.square(tf.math.log(height * width) - np.log(areas))


def centred_loss(outputs: Mapping[str, tf.Tensor], batch: Batch, anchors: Anchors) -> dict[str, tf.Tensor]:
    """Each object takes the anchors nearest to it in place and size, which short schedules learn fastest.

    Their scores are trained towards their IoU, so that the best-placed box also ranks first.
    """
    logits, inside, misfit = outputs["scores"], anchors.inside(batch.yxyx), anchors.misfit(batch.yxyx)
    candidate = inside & (batch.labels >= 0)[..., None]
    fitness = tf.where(candidate, 1 / (1 + misfit), 0)
    claims = tf.where(fitness >= tf.math.top_k(fitness, ANCHORS_PER_OBJECT).values[..., -1:], fitness, 0)
    positive = tf.reduce_max(claims, axis=1) > 0
    yxyx, labels = _of_owner(batch, claims)
    iou, generalised_iou = _overlaps(box_ops.decode_boxes(outputs["boxes"], anchors.yxyx, anchors.box_scales), yxyx)
    quality = tf.stop_gradient(tf.where(positive, tf.maximum(iou, LEAST_QUALITY), 0))
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(tf.one_hot(labels, logits.shape[-1]) * quality[..., None], logits)
    counted, total = positive | ~_in_ignored(inside, batch), tf.maximum(tf.reduce_sum(quality), 1)
    return {
        "class_loss": tf.reduce_sum(tf.where(counted[..., None], entropy, 0)) / total,
        "box_loss": BOX_WEIGHT * tf.reduce_sum(quality * (1 - generalised_iou)) / total,
    }


def multibox_loss(outputs: Mapping[str, tf.Tensor], batch: Batch, anchors: Anchors) -> dict[str, tf.Tensor]:
    """SSD's own: softmax over the matched anchors and the hardest negatives, and smooth L1 on the boxes."""
    iou = box_ops.bbox_overlap(batch.yxyx, anchors.yxyx[None])
    objects = (batch.labels >= 0)[..., None]
    best_for_object = (iou >= tf.reduce_max(iou, axis=2, keepdims=True)) & (iou > 0)
    # An object's best anchor is its own even when another object overlaps that anchor more.
    claims = tf.where(objects & (best_for_object | (iou >= MATCH_IOU)), iou + tf.cast(best_for_object, tf.float32), 0)
    positive = tf.reduce_max(claims, axis=1) > 0
    yxyx, labels = _of_owner(batch, claims)
    entropy = -tf.reduce_sum(
        tf.one_hot(tf.where(positive, labels + 1, 0), outputs["scores"].shape[-1])
        * tf.nn.log_softmax(outputs["scores"]),
        -1,
    )
    positives = tf.maximum(tf.math.count_nonzero(positive, axis=1, dtype=tf.int32), 1)
    negative = hard_negatives(entropy, ~positive & ~_in_ignored(anchors.inside(batch.yxyx), batch), positives)
    error = tf.abs(outputs["boxes"] - box_ops.encode_boxes(yxyx, anchors.yxyx, anchors.box_scales))
    smooth_l1 = tf.where(error < 1, tf.square(error) / 2, error - 0.5)
    total = tf.cast(tf.reduce_sum(positives), tf.float32)
    return {
        "class_loss": tf.reduce_sum(tf.where(positive | negative, entropy, 0)) / total,
        "box_loss": tf.reduce_sum(tf.where(positive[..., None], smooth_l1, 0)) / total,
    }


def hard_negatives(losses: tf.Tensor, eligible: tf.Tensor, positives: tf.Tensor) -> tf.Tensor:
    ranks = tf.argsort(tf.argsort(tf.where(eligible, losses, -1), direction="DESCENDING"))
    return eligible & (ranks < NEGATIVES_PER_POSITIVE * positives[:, None])


def _of_owner(batch: Batch, claims: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Per anchor, the box and the label of the object with the strongest claim on it."""
    owner = tf.argmax(claims, axis=1)
    return tf.gather(batch.yxyx, owner, batch_dims=1), tf.gather(batch.labels, owner, batch_dims=1)


def _in_ignored(inside: tf.Tensor, batch: Batch) -> tf.Tensor:
    return tf.reduce_any(inside & tf.equal(batch.labels, IGNORED)[..., None], axis=1)


def _overlaps(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The IoU and the generalised IoU of matching rows; TF-Vision's takes every pair."""

    def area(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
        height, width = tf.unstack(tf.nn.relu(high - low), axis=-1)
        return height * width

    (low, high), (other_low, other_high) = tf.split(first, 2, -1), tf.split(second, 2, -1)
    shared = area(tf.maximum(low, other_low), tf.minimum(high, other_high))
    union = area(low, high) + area(other_low, other_high) - shared + 1e-6
    hull = area(tf.minimum(low, other_low), tf.maximum(high, other_high)) + 1e-6
    return shared / union, shared / union - (hull - union) / hull


LOSSES = {"centred": centred_loss, "multibox": multibox_loss}
