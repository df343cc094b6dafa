"""Convolutions whose weights are looked up by name, so that a network is a plain function.

Names and padding follow PyTorch, which lets timm checkpoints load as they are. Outside training a
batch norm is folded into its kernel, so the exported graph holds none.
"""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import tensorflow as tf

from edgeship.errors import EdgeshipError

Activation = Callable[[tf.Tensor], tf.Tensor]
NORM_EPSILON = 1e-5
NORM_MOMENTUM = 0.05


@dataclass
class Weights:
    """Every variable of one network. Each is created on first use, from `given` if it is there."""

    given: Mapping[str, np.ndarray] = field(default_factory=dict)
    seed: int = 0
    variables: dict[str, tf.Variable] = field(default_factory=dict)
    learning_rates: dict[str, float] = field(default_factory=dict)
    """The trained variables, each with its share of the optimiser's learning rate."""

    def get(self, name: str, initial: Callable[[], np.ndarray], rate: float, pretrained: bool) -> tf.Variable:
        if name not in self.variables:
            if pretrained and name not in self.given:
                raise EdgeshipError(f"train.weights has no {name}. Use weights made for the same train.network.")
            value = initial()
            given = self.given.get(name, value)
            if given.shape != value.shape:
                raise EdgeshipError(
                    f"Weight {name} has shape {given.shape}, but this network needs {value.shape}. "
                    "Use weights made for the same train.network and train.width."
                )
            self.variables[name] = tf.Variable(
                given.astype(np.float32),
                trainable=rate > 0,
                name="kernel" if value.ndim == 4 else "vector",
                aggregation=tf.VariableAggregation.MEAN,
            )
            if rate > 0:
                self.learning_rates[name] = rate
        return self.variables[name]

    def normal(self, name: str, shape: tuple[int, ...], deviation: float) -> np.ndarray:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())]).normal(0, deviation, shape)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in self.variables.items()}


@dataclass(frozen=True)
class Layers:
    """One pass through a part of a network."""

    weights: Weights
    training: bool = False
    """Batch norms use, and learn from, the statistics of the batch."""
    rate: float = 1.0
    """This part's share of the learning rate; 0 freezes it."""
    pretrained: bool = False
    backbone_rates: Mapping[int, float] = field(default_factory=dict)
    """Per stride, the share for that stage of a pretrained backbone. Empty when training from scratch."""

    def stage(self, stride: int) -> "Layers":
        """Small batches of crops would only spoil ImageNet's batch statistics, so pretrained stages keep them."""
        if stride not in self.backbone_rates:
            return self
        return replace(
            self,
            training=False,
            rate=self.backbone_rates[stride],
            pretrained=True,
        )

    def constant(self, name: str, size: int, value: float | np.ndarray) -> tf.Variable:
        return self.weights.get(name, lambda: np.full(size, value), self.rate, self.pretrained)

    def kernel(self, name: str, shape: tuple[int, ...], gain: float = 2.0) -> tf.Variable:
        deviation = np.sqrt(gain / np.prod(shape[:3]))
        name = f"{name}.weight"
        return self.weights.get(name, lambda: self.weights.normal(name, shape, deviation), self.rate, self.pretrained)

    def conv(
        self,
        x: tf.Tensor,
        name: str,
        channels: int | None,
        size: int = 1,
        *,
        stride: int = 1,
        norm: str | None = None,
        activation: Activation = tf.identity,
        padding: int | None = None,
        dilation: int = 1,
        gain: float = 2.0,
        initial_bias: float | np.ndarray = 0.0,
    ) -> tf.Tensor:
        """A convolution with a bias, or with the batch norm `norm`. No `channels` means depthwise."""
        inputs = x.shape[-1]
        kernel = self.kernel(name, (size, size, inputs, channels) if channels else (size, size, 1, inputs), gain)
        with tf.name_scope(name):
            if norm is None:
                bias = self.constant(f"{name}.bias", kernel.shape[-1], initial_bias)
            elif self.training:
                return activation(self.batch_norm(convolve(x, kernel, stride, padding, dilation), norm))
            else:
                scale, bias = self.folded_norm(norm, kernel.shape[-1])
                kernel = kernel * scale
            return activation(tf.nn.bias_add(convolve(x, kernel, stride, padding, dilation), bias))

    def batch_norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        if not self.training:
            scale, bias = self.folded_norm(name, x.shape[-1])
            return x * scale + bias
        gamma, beta, mean, variance = self._norm_weights(name, x.shape[-1])
        y, batch_mean, batch_variance = tf.compat.v1.nn.fused_batch_norm(x, gamma, beta, epsilon=NORM_EPSILON)
        mean.assign_add(NORM_MOMENTUM * (batch_mean - mean))
        variance.assign_add(NORM_MOMENTUM * (batch_variance - variance))
        return y

    def folded_norm(self, name: str, channels: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The scale and bias that a batch norm amounts to."""
        gamma, beta, mean, variance = self._norm_weights(name, channels)
        scale = gamma * tf.math.rsqrt(variance + NORM_EPSILON)
        return scale, beta - mean * scale

    def _norm_weights(self, name: str, channels: int) -> tuple[tf.Variable, ...]:
        statistics = replace(self, rate=0.0)
        return (
            self.constant(f"{name}.weight", channels, 1.0),
            self.constant(f"{name}.bias", channels, 0.0),
            statistics.constant(f"{name}.running_mean", channels, 0.0),
            statistics.constant(f"{name}.running_var", channels, 1.0),
        )


def convolve(
    x: tf.Tensor, kernel: tf.Tensor, stride: int = 1, padding: int | None = None, dilation: int = 1
) -> tf.Tensor:
    """Pads both sides equally, which TensorFlow's `SAME` does only at stride 1."""
    size = kernel.shape[0]
    centred = dilation * (size // 2)
    padding = centred if padding is None else padding
    mode = "SAME" if stride == 1 and padding == centred else "VALID"
    if mode == "VALID" and padding:
        x = tf.pad(x, [[0, 0], [padding, padding], [padding, padding], [0, 0]])
    if kernel.shape[2] == 1 and x.shape[-1] > 1:
        return tf.nn.depthwise_conv2d(x, tf.reshape(kernel, (size, size, -1, 1)), [1, stride, stride, 1], mode)
    return tf.nn.conv2d(x, kernel, stride, mode, dilations=dilation)
