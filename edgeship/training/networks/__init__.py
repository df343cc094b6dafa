"""The networks, as presets over one interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import tensorflow as tf

from edgeship.formats.model import AnchorLevel, Size
from edgeship.training.networks import vgg
from edgeship.training.networks.layers import Layers
from edgeship.training.networks.mobilenet import mobilenet_features, mobilenet_v2_stage, mobilenet_v4_stage
from edgeship.training.networks.parnet import parnet_features


@dataclass(frozen=True)
class Network:
    features: Callable[[Layers, tf.Tensor, float], dict[int, tf.Tensor]]
    """From layers, a normalised image and a width to feature maps by stride."""
    imagenet: str | None = None
    """The name of its weights on huggingface.co."""
    port: Callable[[Mapping[str, np.ndarray]], Mapping[str, np.ndarray]] = lambda weights: {}
    """Further weights to derive from those."""
    backbone_rates: Mapping[int, float] = field(default_factory=dict)
    """Per pretrained stage, its share of the learning rate."""
    learning_rate: float = 8e-3
    loss: str = "centred"
    width: float | None = None
    """The default, for a network that can be scaled."""
    input_size: Size | None = None
    levels: tuple[AnchorLevel, ...] | None = None
    """A network with its own default boxes predicts straight from its features, as the first SSD did."""


# The first two stages see the most pixels, and learning there is not worth its time.
MOBILENET_RATES = {2: 0.0, 4: 0.0, 8: 0.37, 16: 0.37}

NETWORKS = {
    "mobilenet_v4": Network(
        partial(mobilenet_features, mobilenet_v4_stage),
        imagenet="timm/mobilenetv4_conv_small.e2400_r224_in1k",
        backbone_rates=MOBILENET_RATES,
    ),
    "mobilenet_v2": Network(
        partial(mobilenet_features, mobilenet_v2_stage),
        imagenet="timm/mobilenetv2_100.ra_in1k",
        backbone_rates=MOBILENET_RATES,
    ),
    "ssd300_vgg16": Network(
        vgg.ssd300_features,
        imagenet="timm/vgg16.tv_in1k",
        port=vgg.classifier_to_convolutions,
        backbone_rates={1: 0.0, 2: 0.0, 4: 0.0, 8: 0.0, 16: 0.37},
        learning_rate=3e-3,
        loss="multibox",
        width=1.0,
        input_size=vgg.INPUT_SIZE,
        levels=vgg.default_boxes(),
    ),
    "parnet": Network(parnet_features, width=0.2),
}
