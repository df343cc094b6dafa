import numpy as np
import pytest
import tensorflow as tf

from edgeship.training.crops import IGNORED, NO_BOX, Batch
from edgeship.training.losses import LOSSES, Anchors, hard_negatives
from tests.support import plain_spec

ANCHORS = Anchors.of(plain_spec().anchors, (64, 64))


def gradients(loss, boxes, labels, logits=None):
    """Per cell, how much the loss depends on its scores."""
    columns = 3 if loss == "multibox" else 2
    outputs = {
        "boxes": tf.zeros((1, 64, 4)),
        "scores": tf.constant(np.zeros((1, 64, columns)) if logits is None else logits, tf.float32),
    }
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        total = sum(
            LOSSES[loss](
                outputs, Batch(None, tf.constant([boxes], tf.float32), tf.constant([labels])), ANCHORS
            ).values()
        )
    assert np.isfinite(total)
    return tape.gradient(total, outputs)["scores"].numpy().reshape(8, 8, columns)


@pytest.mark.parametrize("loss", LOSSES)
def test_an_ignored_region_is_neither_object_nor_background(loss):
    logits = np.zeros((8, 8, 3 if loss == "multibox" else 2))
    logits[5:, 5:, -1] = 5  # Confident there, so these would be the hardest negatives.
    boxes, logits = [[4, 4, 20, 20], [40, 40, 64, 64]], logits.reshape(1, 64, -1)
    assert not gradients(loss, boxes, [1, IGNORED], logits)[5:, 5:].any()
    assert gradients(loss, boxes, [1, NO_BOX], logits)[5:, 5:].any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("box", [[4, 4, 20, 20], [15, 15, 17, 17], [0, 0, 64, 64]])
def test_an_object_of_any_size_raises_its_own_class_somewhere(loss, box):
    logits = np.full((1, 64, 3 if loss == "multibox" else 2), -8.0)
    raised = gradients(loss, [box], [1], logits) < 0
    assert raised[..., -1].any()
    assert not raised[..., -2].any()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_crop_with_no_objects_only_lowers_scores(loss):
    found = gradients(loss, [[-1] * 4], [NO_BOX])[..., -2:]
    assert found.min() >= 0 < found.max()


def test_three_hard_negatives_are_mined_per_positive():
    losses, eligible = tf.constant([[9.0, 1, 5, 2, 8, 7, 3]]), tf.constant([[False] + [True] * 6])
    assert np.flatnonzero(hard_negatives(losses, eligible, tf.constant([1]))).tolist() == [2, 4, 5]
