"""Writes the network of offloading's `cam` policy as ONNX, so that a device needs no TensorFlow for it."""

from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import whole_file
from edgeship.graphs.frozen import FrozenGraph
from edgeship.graphs.onnx_export import to_onnx
from edgeship.terminal import say
from edgeship.training.initial_weights import backbone_weights
from edgeship.training.networks.layers import Layers, Weights
from edgeship.training.networks.resnet import RESNET18, class_maps
from edgeship.video.offload.cam import INPUT_SIZE


def export_cam(weights: str, out: Path) -> None:
    """`weights` is `imagenet` or a file, as for train.weights."""
    if out.exists():
        raise EdgeshipError(f"{out} exists. Choose another --out, or move it.")
    layers = Layers(Weights(backbone_weights(RESNET18, weights)), rate=0, pretrained=True)
    graph = FrozenGraph.trace(lambda image: {"maps": class_maps(layers, image)[32]}, (1, *INPUT_SIZE, 3))
    with whole_file(out) as path:
        path.write_bytes(to_onnx(graph).SerializeToString())
    say(f"Wrote {out}.")
