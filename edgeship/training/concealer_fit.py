"""Fits a codec so that the unchanged cloud half answers as it would have without the link."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from edgeship.formats.model import ModelSpec
from edgeship.graphs.frozen import FrozenGraph
from edgeship.split.channels import Bursts, Channel, Independent
from edgeship.split.packets import Interleaving
from edgeship.terminal import progress
from edgeship.training.concealer import Codec
from edgeship.training.optimiser import Optimiser

LEARNING_RATE = 1e-2
WHOLE_FRAMES = 0.15
"""The share of steps on which nothing is lost."""
HIGHEST_LOSS = 0.6
FEATURE_WEIGHT, BOX_WEIGHT = 0.8, 10.0


def fit_codec(
    codec: Codec,
    features: np.ndarray,
    interleaving: Interleaving,
    steps: int,
    cloud: tuple[FrozenGraph, ModelSpec] | None,
) -> None:
    """Each step sends one of `features` through a random channel. With no `cloud`, only their error counts."""
    shape = (1, *features.shape[1:])
    codec.conceal(tf.tile(codec.send(tf.zeros(shape)), (1, 1, 1, 2)))
    optimiser = Optimiser(codec.weights, LEARNING_RATE, steps, muon=False)
    answers = [cloud[0].run(each[None]) if cloud else {} for each in features]

    @tf.function(autograph=False)
    def step(clean: tf.Tensor, arrived: tf.Tensor, wanted: Mapping[str, tf.Tensor]) -> None:
        with tf.GradientTape() as tape:
            rebuilt = codec.conceal(tf.concat([codec.send(clean) * arrived, arrived], axis=-1))["features"]
            loss = FEATURE_WEIGHT * tf.reduce_mean(tf.square((rebuilt - clean) / codec.deviation))
            if cloud:  # In a function of its own, since differentiating one adds to its outputs.
                loss += _disagreement(tf.function(cloud[0].apply, autograph=False)(rebuilt), wanted, cloud[1])
        optimiser.descend(tape, loss)

    random = np.random.default_rng(0)
    with progress("Fitting the concealer", steps) as bar:
        for index in random.permutation(np.arange(steps) % len(features)):
            arrived = interleaving.mask(_random_channel(random).arrivals(interleaving.packets, random))
            step(features[index][None].astype(np.float32), arrived.astype(np.float32), answers[index])
            bar.update()


def _random_channel(random: np.random.Generator) -> Channel:
    loss = 0 if random.random() < WHOLE_FRAMES else random.uniform(0, HIGHEST_LOSS)
    return Independent(loss) if random.random() < 0.5 else Bursts(loss, random.uniform(2, 8))


def _disagreement(found: Mapping[str, tf.Tensor], wanted: Mapping[str, tf.Tensor], spec: ModelSpec) -> tf.Tensor:
    """The divergence of the scores, and the boxes' distance where there are objects."""
    if spec.scoring == "softmax":
        chances = tf.nn.softmax(wanted["scores"])
        surprise, objects = -chances * tf.nn.log_softmax(found["scores"]), 1 - chances[..., :1]
    else:
        chances = tf.sigmoid(wanted["scores"])
        surprise = tf.nn.sigmoid_cross_entropy_with_logits(chances, found["scores"])
        objects = tf.reduce_max(chances, axis=-1, keepdims=True)
    weights = tf.square(objects)
    distance = weights * tf.abs(found["boxes"] - wanted["boxes"]) / spec.anchors.box_scales
    return (tf.reduce_sum(surprise) + BOX_WEIGHT / 4 * tf.reduce_sum(distance)) / (tf.reduce_sum(weights) + 1)
