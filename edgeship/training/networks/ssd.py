"""The single-shot detector: normalisation, a network's feature maps, and one prediction layer per map."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from official.vision.ops.preprocess_ops import MEAN_RGB, STDDEV_RGB

from edgeship.formats.model import ModelSpec, Size
from edgeship.graphs.frozen import FrozenGraph
from edgeship.training.networks import NETWORKS
from edgeship.training.networks.layers import Layers, Weights
from edgeship.training.networks.pyramid import pyramid

# Almost every anchor is background, and starting there spares the first steps a huge loss.
INITIAL_LOGIT = -6.0
PREDICTION_GAIN = 0.01


def normalise(image: tf.Tensor) -> tf.Tensor:
    """The same for every colour: per-channel constants cost ONNX Runtime a third of the whole network's time."""
    return (image - round(np.mean(MEAN_RGB))) * (1 / np.mean(STDDEV_RGB))


@dataclass(frozen=True)
class SSD:
    spec: ModelSpec
    weights: Weights
    width: float
    backbone_rates: Mapping[int, float]

    def __call__(self, image: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        """From RGB in 0-255 to `boxes` (batch × anchors × 4) and `scores` (batch × anchors × classes)."""
        network, levels = NETWORKS[self.spec.network], self.spec.anchors.levels
        layers = Layers(self.weights, training, backbone_rates=self.backbone_rates)
        features = network.features(layers, normalise(image), self.width)
        strides = [int(level.stride[0]) for level in levels]
        maps = [features[stride] for stride in strides] if network.levels else pyramid(layers, features, strides)
        background = [0.0] if self.spec.scoring == "softmax" else []
        biases = {"boxes": [0.0] * 4, "scores": background + [INITIAL_LOGIT] * len(self.spec.classes)}

        def predict(output: str, stride: int, x: tf.Tensor, anchors: int) -> tf.Tensor:
            bias = np.tile(biases[output], anchors)
            size = 3 if network.levels else 1
            x = layers.conv(x, f"{output}.{stride}", len(bias), size, gain=PREDICTION_GAIN, initial_bias=bias)
            return tf.reshape(x, (x.shape[0], -1, len(biases[output])))

        heads = list(zip(strides, maps, (len(level.sizes) for level in levels), strict=True))
        return {output: tf.concat([predict(output, *head) for head in heads], axis=1) for output in biases}

    def freeze(self, input_size: Size | None = None) -> FrozenGraph:
        return FrozenGraph.trace(self, (1, *(input_size or self.spec.input_size), 3))
