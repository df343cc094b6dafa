"""The projection before the link, and the concealer that rebuilds the features from what crossed it."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from edgeship.graphs.frozen import FrozenGraph
from edgeship.split.quantiser import Projection, level_step
from edgeship.training.networks.layers import Layers, Weights, convolve

HIDDEN = 48
REFINEMENTS = 2
QUIET = 0.01
"""The gain of layers that start out adding next to nothing."""
LINEAR_RATE = 0.67
"""The projection and its inverse start near their best, so they learn at this share of the rate."""


def _statistics(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's mean and deviation, and the covariance of the standardised channels."""
    rows = features.reshape(-1, features.shape[-1]).astype(np.float32)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    deviation = np.maximum(deviation, deviation.mean() / 4 + 1e-6)
    return mean, deviation, np.cov((rows - mean) / deviation, rowvar=False)


def channels_holding(features: np.ndarray, share: float) -> int:
    """The fewest channels in which a projection keeps this share of the features' variance."""
    held = np.linalg.eigvalsh(_statistics(features)[2])[::-1].cumsum()
    return int(np.searchsorted(held, share * held[-1])) + 1


@dataclass(frozen=True)
class Codec:
    weights: Weights
    mean: np.ndarray
    deviation: np.ndarray
    """Of each feature channel."""
    channels: int
    bits: int

    @classmethod
    def from_features(cls, features: np.ndarray, channels: int, bits: int) -> "Codec":
        """Starts as the principal components, mixed so that every value sent tells a little about the others."""
        mean, deviation, covariance = _statistics(features)
        mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(channels, channels)))[0]
        basis = np.linalg.eigh(covariance)[1][:, -channels:] @ mixing
        spread = np.sqrt(np.einsum("ck,cd,dk->k", basis, covariance, basis)) + 1e-6
        given = {"project.weight": (basis / spread)[None, None], "unproject.weight": (basis * spread).T[None, None]}
        return cls(Weights(given), mean, deviation, channels, bits)

    def send(self, features: tf.Tensor) -> tf.Tensor:
        """The values as the quantiser rounds them, with the gradient of the unrounded ones."""
        values = self._linear.conv((features - self.mean) / self.deviation, "project", self.channels)
        step, limit = level_step(self.bits), (2**self.bits - 1) / 2
        position = tf.clip_by_value(tf.asinh(values) / step, -limit, limit)
        return tf.sinh(step * (position + tf.stop_gradient(tf.floor(position) + 0.5 - position)))

    def projection(self) -> Projection:
        """`send` before its rounding, as one matrix."""
        arrays = self.weights.arrays()
        matrix = arrays["project.weight"][0, 0] / self.deviation[:, None]
        return Projection(matrix, arrays["project.bias"] - self.mean @ matrix)

    def concealer(self, size: tuple[int, ...]) -> FrozenGraph:
        return FrozenGraph.trace(self.conceal, (1, *size, 2 * self.channels), "received")

    def conceal(self, received: tf.Tensor) -> dict[str, tf.Tensor]:
        """`received` holds the values, 0 where lost, and then the mask of those that arrived."""
        layers = Layers(self.weights)
        values, arrived = tf.split(received, 2, axis=-1)
        lost = 1 - arrived
        hidden = layers.conv(received, "start", HIDDEN, activation=tf.nn.relu)
        estimate = values + lost * layers.conv(values, "neighbours", None, 3, gain=QUIET)
        for index in range(REFINEMENTS):
            # Each round sees the last one's guesses beside their neighbours, and keeps what really arrived.
            seen = hidden + layers.conv(estimate, f"see.{index}", HIDDEN, gain=1.0)
            around = layers.conv(seen, f"around.{index}", None, 3, gain=1.0)
            hidden = seen + layers.conv(around, f"mix.{index}", HIDDEN, activation=tf.nn.relu, gain=1.0)
            estimate += lost * layers.conv(hidden, f"guess.{index}", self.channels, gain=QUIET / 10)
        # One convolution, with the scaling back folded in: the features are the largest tensor here.
        linear = self._linear.kernel("unproject", (1, 1, self.channels, len(self.mean)))
        detail = layers.kernel("detail", (1, 1, HIDDEN, len(self.mean)), gain=QUIET / 10)
        kernel, bias = tf.concat([linear, detail], axis=2), layers.constant("detail.bias", len(self.mean), 0.0)
        scaled = convolve(tf.concat([estimate, hidden], axis=-1), kernel * self.deviation)
        return {"features": tf.nn.bias_add(scaled, bias * self.deviation + self.mean)}

    @property
    def _linear(self) -> Layers:
        return Layers(self.weights, rate=LINEAR_RATE)
