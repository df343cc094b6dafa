"""ParNet (arXiv:2110.07641): three parallel streams, fused in turn, twelve layers deep with its output layer."""

import tensorflow as tf

from edgeship.training.networks.layers import Layers, convolve

# ParNet-S, at width 1.
CHANNELS = {2: 64, 4: 92, 8: 192, 16: 384, 32: 384, 64: 1280}
STREAM_BLOCKS = {4: 4, 8: 5, 16: 5}


def parnet_features(layers: Layers, x: tf.Tensor, width: float) -> dict[int, tf.Tensor]:
    channels = {stride: max(8, 4 * round(full * width / 4)) for stride, full in CHANNELS.items()}
    streams = {}
    for stride in (2, 4, 8, 16):
        x = streams[stride] = _downsample(layers, x, f"down.{stride}", channels[stride])
        for index in range(STREAM_BLOCKS.get(stride, 0)):
            streams[stride] = _block(layers, streams[stride], f"stream.{stride}.{index}")
    first = _downsample(layers, streams[4], "stream.4.down", channels[8])
    fused = _fuse(layers, first, streams[8], "fusion.16", channels[16])
    all_fused = _fuse(layers, fused, streams[16], "fusion.32", channels[32])
    last = _downsample(layers, all_fused, "down.64", channels[64])
    return {4: streams[4], 8: streams[8], 16: fused, 32: all_fused, 64: last}


def _block(layers: Layers, x: tf.Tensor, name: str) -> tf.Tensor:
    channels = x.shape[-1]
    with tf.name_scope(name):
        skip = layers.batch_norm(x, f"{name}.skip_norm")
        convolved = branches if layers.training else folded_branches
        return tf.nn.silu(convolved(layers, x, name) + skip * _gate(layers, skip, name, channels))


def branches(layers: Layers, x: tf.Tensor, name: str) -> tf.Tensor:
    wide, narrow = (
        layers.conv(x, f"{name}.conv{size}", x.shape[-1], size, norm=f"{name}.norm{size}") for size in (3, 1)
    )
    return wide + narrow


def folded_branches(layers: Layers, x: tf.Tensor, name: str) -> tf.Tensor:
    """`branches` as one 3×3 convolution."""
    channels = x.shape[-1]
    kernel, bias = 0.0, 0.0
    for size in (3, 1):
        scale, shift = layers.folded_norm(f"{name}.norm{size}", channels)
        own = layers.kernel(f"{name}.conv{size}", (size, size, channels, channels)) * scale
        margin = [(3 - size) // 2] * 2
        kernel, bias = kernel + tf.pad(own, [margin, margin, [0, 0], [0, 0]]), bias + shift
    return tf.nn.bias_add(convolve(x, kernel), bias)


def _gate(layers: Layers, x: tf.Tensor, name: str, channels: int) -> tf.Tensor:
    return tf.sigmoid(layers.conv(tf.reduce_mean(x, axis=(1, 2), keepdims=True), f"{name}.gate", channels, gain=1.0))


def _downsample(layers: Layers, x: tf.Tensor, name: str, channels: int) -> tf.Tensor:
    strided = layers.conv(x, f"{name}.conv3", channels, 3, stride=2, norm=f"{name}.norm3")
    pooled = layers.conv(tf.nn.avg_pool2d(x, 2, 2, "SAME"), f"{name}.conv1", channels, norm=f"{name}.norm1")
    gate = 2 * _gate(layers, x, name, channels)
    with tf.name_scope(name):
        return tf.nn.silu((strided + pooled) * gate)


def _fuse(layers: Layers, first: tf.Tensor, second: tf.Tensor, name: str, channels: int) -> tf.Tensor:
    """A downsampler in two groups, each of which sees half of both streams, and then a channel shuffle."""
    inputs = [layers.batch_norm(x, f"{name}.input_norm{index}") for index, x in enumerate((first, second))]
    groups = [_downsample(layers, half, f"{name}.{index}", channels // 2) for index, half in enumerate(_mix(*inputs))]
    return tf.concat(_mix(*groups), axis=-1)


def _mix(first: tf.Tensor, second: tf.Tensor) -> list[tf.Tensor]:
    """Interleaving and halving, up to an order of channels that the next kernel absorbs."""
    return [tf.concat(pair, axis=-1) for pair in zip(tf.split(first, 2, -1), tf.split(second, 2, -1), strict=True)]
