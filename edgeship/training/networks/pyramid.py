"""A light feature pyramid. Its convolutions also serve as the head's tower, for boxes and classes alike."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from edgeship.training.networks.layers import Layers

CHANNELS = 64
EXTRA_CHANNELS = 96
FINEST_STRIDE, FINEST_CHANNELS = 4, 32


def pyramid(layers: Layers, backbone: Mapping[int, tf.Tensor], strides: Sequence[int]) -> list[tf.Tensor]:
    """One map per stride. Strides past the backbone's last come from SSD-style extra layers."""
    features = dict(backbone)
    while (last := max(features)) < max(strides):
        features[2 * last] = _separable(layers, features[last], f"extra.{2 * last}", EXTRA_CHANNELS, size=5, stride=2)
    maps, coarser = {}, None
    for stride in sorted((stride for stride in features if stride > FINEST_STRIDE), reverse=True):
        name = f"pyramid.{stride}"
        x = layers.conv(features[stride], f"{name}.lateral", CHANNELS, norm=f"{name}.lateral_norm")
        if coarser is not None:
            x += _upsample(coarser, x.shape[1:3], layers.training)
        coarser = _separable(layers, x, f"{name}.merge", CHANNELS)
        if stride in strides:
            maps[stride] = _separable(layers, coarser, f"{name}.tower", CHANNELS)
    if FINEST_STRIDE in strides:
        # Each cell unfolds into four. Early features would add little accuracy, much time, and a larger split.
        cells = layers.conv(
            maps[8], "pyramid.4.cells", 4 * FINEST_CHANNELS, norm="pyramid.4.norm", activation=tf.nn.relu
        )
        maps[FINEST_STRIDE] = tf.nn.depth_to_space(cells, 2)
    return [maps[stride] for stride in strides]


def _separable(layers: Layers, x: tf.Tensor, name: str, channels: int, size: int = 3, stride: int = 1) -> tf.Tensor:
    x = layers.conv(x, f"{name}.depthwise", None, size, stride=stride, gain=1.0)
    return layers.conv(x, f"{name}.pointwise", channels, norm=f"{name}.norm", activation=tf.nn.relu)


def _upsample(x: tf.Tensor, size: tf.TensorShape, training: bool) -> tf.Tensor:
    batch, height, width, channels = x.shape
    if training:  # Resizing has no deterministic gradient on a GPU.
        doubled = tf.broadcast_to(x[:, :, None, :, None], (batch, height, 2, width, 2, channels))
        doubled = tf.reshape(doubled, (batch, 2 * height, 2 * width, channels))
    else:  # TensorRT rejects the ONNX that half-pixel centres become.
        doubled = tf.compat.v1.image.resize_nearest_neighbor(x, (2 * height, 2 * width))
    return doubled if doubled.shape[1:3] == size else doubled[:, : size[0], : size[1]]
