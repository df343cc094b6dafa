"""SSD300 on VGG-16 (arXiv:1512.02325): six feature maps and 8,732 default boxes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from edgeship.formats.model import AnchorLevel
from edgeship.training.networks.layers import Layers

INPUT_SIZE = (300, 300)
# Per stride: the channels, and timm's indices of its convolutions.
BLOCKS = {1: (64, (0, 2)), 2: (128, (5, 7)), 4: (256, (10, 12, 14)), 8: (512, (17, 19, 21)), 16: (512, (24, 26, 28))}
# Per extra feature map: its stride in the image, its channels, and its 3×3 convolution's stride and padding.
EXTRAS = {32: (512, 2, 1), 64: (256, 2, 1), 100: (256, 1, 0), 300: (256, 1, 0)}
# Per feature map: the side of its default box and of the next map's, and its aspect ratios.
DEFAULT_BOXES = {
    8: (30, 60, (2,)),
    16: (60, 111, (2, 3)),
    32: (111, 162, (2, 3)),
    64: (162, 213, (2, 3)),
    100: (213, 264, (2,)),
    300: (264, 315, (2,)),
}


def _conv(layers: Layers, x: tf.Tensor, name: str, channels: float, size: int, **options: Any) -> tf.Tensor:
    return layers.conv(x, name, max(8, round(channels)), size, activation=tf.nn.relu, **options)


def vgg16_features(layers: Layers, x: tf.Tensor, width: float) -> dict[int, tf.Tensor]:
    features = {}
    for stride, (channels, indices) in BLOCKS.items():
        x = tf.nn.max_pool2d(x, 2, 2, "SAME") if stride > 1 else x
        for index in indices:
            x = _conv(layers.stage(stride), x, f"features.{index}", channels * width, 3)
        features[stride] = x
    return features


def ssd300_features(layers: Layers, x: tf.Tensor, width: float) -> dict[int, tf.Tensor]:
    features = vgg16_features(layers, x, width)
    x = _conv(layers.stage(16), tf.nn.max_pool2d(features[16], 3, 1, "SAME"), "conv6", 1024 * width, 3, dilation=6)
    x = _conv(layers.stage(16), x, "conv7", 1024 * width, 1)
    conv4_3 = tf.math.l2_normalize(features[8], axis=-1) * layers.constant("conv4_3.scale", features[8].shape[-1], 20.0)
    maps = {8: conv4_3, 16: x}
    for stride, (channels, step, padding) in EXTRAS.items():
        x = _conv(layers, x, f"extra.{stride}.reduce", channels * width / 2, 1)
        x = maps[stride] = _conv(layers, x, f"extra.{stride}.conv", channels * width, 3, stride=step, padding=padding)
    return maps


def classifier_to_convolutions(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The paper's conv6 and conv7 are subsampled from the two fully connected layers."""
    return {
        "conv6.weight": weights["pre_logits.fc1.weight"][::3, ::3, :, ::4],
        "conv6.bias": weights["pre_logits.fc1.bias"][::4],
        "conv7.weight": weights["pre_logits.fc2.weight"][:, :, ::4, ::4],
        "conv7.bias": weights["pre_logits.fc2.bias"][::4],
    }


def default_boxes() -> tuple[AnchorLevel, ...]:
    levels = []
    for stride, (side, next_side, ratios) in DEFAULT_BOXES.items():
        roots = [math.sqrt(ratio) ** sign for ratio in ratios for sign in (1, -1)]
        sizes = [(side, side), (math.sqrt(side * next_side),) * 2, *((side * root, side / root) for root in roots)]
        levels.append(AnchorLevel(stride=(stride, stride), offset=(stride / 2, stride / 2), sizes=tuple(sizes)))  # type: ignore[arg-type]
    return tuple(levels)
