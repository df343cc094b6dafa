"""MobileNetV2 (arXiv:1801.04381) and MobileNetV4-Conv-S (arXiv:2404.10518), under timm's names."""

from collections.abc import Callable

import tensorflow as tf

from edgeship.training.networks.layers import Layers

Stage = Callable[[Layers, tf.Tensor, int], tf.Tensor]

# Per stage, its groups of blocks: (timm's index, expansion, channels, repeats, stride).
V2_STAGES = {
    2: [(0, 1, 16, 1, 1)],
    4: [(1, 6, 24, 2, 2)],
    8: [(2, 6, 32, 3, 2)],
    16: [(3, 6, 64, 4, 2), (4, 6, 96, 3, 1)],
}
# Per stage: the channels of its strided 3×3 convolution and of its 1×1.
V4_PLAIN_STAGES = {4: (32, 32), 8: (96, 64)}
# Per stage, its blocks: (first depthwise size, middle depthwise size, expanded channels, channels).
V4_BOTTLENECK_STAGES = {
    16: [(5, 5, 192, 96), *[(0, 3, 192, 96)] * 4, (3, 0, 384, 96)],
}


def mobilenet_features(stage: Stage, layers: Layers, x: tf.Tensor, width: float) -> dict[int, tf.Tensor]:
    """Stops at stride 16: the last stage would add a third to the latency."""
    features = {}
    for stride in (2, 4, 8, 16):
        x = features[stride] = stage(layers.stage(stride), x, stride)
    return features


def mobilenet_v2_stage(layers: Layers, x: tf.Tensor, stride: int) -> tf.Tensor:
    """Takes features from half of `stride` to `stride`."""
    if stride == 2:
        x = layers.conv(x, "conv_stem", 32, 3, stride=2, norm="bn1", activation=tf.nn.relu6)
    for group, expansion, channels, repeats, first_stride in V2_STAGES[stride]:
        for index in range(repeats):
            step = 1 if index else first_stride
            x = _inverted_residual(layers, x, f"blocks.{group}.{index}", expansion, channels, step)
    return x


def mobilenet_v4_stage(layers: Layers, x: tf.Tensor, stride: int) -> tf.Tensor:
    """Takes features from half of `stride` to `stride`."""
    if stride == 2:
        return layers.conv(x, "conv_stem", 32, 3, stride=2, norm="bn1", activation=tf.nn.relu)
    group = f"blocks.{stride.bit_length() - 3}"
    if stride in V4_PLAIN_STAGES:
        for index, (channels, size, step) in enumerate(zip(V4_PLAIN_STAGES[stride], (3, 1), (2, 1), strict=True)):
            name = f"{group}.{index}"
            x = layers.conv(x, f"{name}.conv", channels, size, stride=step, norm=f"{name}.bn1", activation=tf.nn.relu)
        return x
    for index, block in enumerate(V4_BOTTLENECK_STAGES[stride]):
        x = _universal_bottleneck(layers, x, f"{group}.{index}", *block, stride=1 if index else 2)
    return x


def _inverted_residual(
    layers: Layers, x: tf.Tensor, name: str, expansion: int, channels: int, stride: int
) -> tf.Tensor:
    norms = (f"{name}.bn{number}" for number in (1, 2, 3))
    y = x
    if expansion > 1:
        y = layers.conv(y, f"{name}.conv_pw", x.shape[-1] * expansion, norm=next(norms), activation=tf.nn.relu6)
    y = layers.conv(y, f"{name}.conv_dw", None, 3, stride=stride, norm=next(norms), activation=tf.nn.relu6)
    y = layers.conv(y, f"{name}.conv_pwl" if expansion > 1 else f"{name}.conv_pw", channels, norm=next(norms))
    return x + y if stride == 1 and x.shape[-1] == channels else y


def _universal_bottleneck(
    layers: Layers, x: tf.Tensor, name: str, first: int, middle: int, expanded: int, channels: int, stride: int
) -> tf.Tensor:
    def conv(y: tf.Tensor, part: str, channels: int | None, size: int = 1, stride: int = 1) -> tf.Tensor:
        return layers.conv(y, f"{name}.{part}.conv", channels, size, stride=stride, norm=f"{name}.{part}.bn")

    y = conv(x, "dw_start", None, first) if first else x
    y = tf.nn.relu(conv(y, "pw_exp", expanded))
    if middle:
        y = tf.nn.relu(conv(y, "dw_mid", None, middle, stride))
    y = conv(y, "pw_proj", channels)
    return x + y if stride == 1 else y
