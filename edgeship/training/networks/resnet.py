"""ResNet-18 (arXiv:1512.03385) under timm's names, as the class activation maps of region offloading's paper."""

import numpy as np
import tensorflow as tf
from official.vision.ops.preprocess_ops import MEAN_RGB, STDDEV_RGB

from edgeship.training.networks import Network
from edgeship.training.networks.layers import Layers

IMAGENET_CLASSES = 1000


def class_maps(layers: Layers, image: tf.Tensor, width: float = 1) -> dict[int, tf.Tensor]:
    """From RGB in 0-255. The classifier is applied to every cell, not to their mean."""
    x = (image - np.float32(MEAN_RGB)) / np.float32(STDDEV_RGB)
    x = layers.conv(x, "conv1", 64, 7, stride=2, norm="bn1", activation=tf.nn.relu)
    x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
    for stage, channels in enumerate((64, 128, 256, 512), 1):
        x = _block(layers, x, f"layer{stage}.0", channels, stride=min(stage, 2))
        x = _block(layers, x, f"layer{stage}.1", channels, stride=1)
    return {32: layers.conv(x, "fc", IMAGENET_CLASSES)}


def _block(layers: Layers, x: tf.Tensor, name: str, channels: int, stride: int) -> tf.Tensor:
    y = layers.conv(x, f"{name}.conv1", channels, 3, stride=stride, norm=f"{name}.bn1", activation=tf.nn.relu)
    y = layers.conv(y, f"{name}.conv2", channels, 3, norm=f"{name}.bn2")
    if stride > 1:
        x = layers.conv(x, f"{name}.downsample.0", channels, stride=stride, norm=f"{name}.downsample.1")
    return tf.nn.relu(x + y)


RESNET18 = Network(
    class_maps, imagenet="timm/resnet18.a1_in1k", port=lambda weights: {"fc.weight": weights["fc.weight"].T[None, None]}
)
