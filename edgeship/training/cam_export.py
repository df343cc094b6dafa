"""ResNet-18's class activation maps (arXiv:1512.04150) as ONNX, for offloading's `cam` policy.

Nothing is trained, so timm's weights go straight into the graph. TensorFlow's exporter would take 4 GB for that.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import whole_file
from edgeship.terminal import say
from edgeship.training.stored_weights import download, read_weights
from edgeship.video.offload.cam import INPUT_SIZE

IMAGENET = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def export_cam(weights: str, out: Path) -> None:
    """`weights` is `imagenet` or a file, as for train.weights."""
    if out.exists():
        raise EdgeshipError(f"{out} exists. Choose another --out, or move it.")
    try:
        model = _Graph(read_weights(download(IMAGENET) if weights == "imagenet" else Path(weights))).class_maps()
    except KeyError as error:
        raise EdgeshipError(f"{weights} lacks the weight {error}. Use the weights of {IMAGENET}.") from None
    with whole_file(out) as path:
        path.write_bytes(model.SerializeToString())
    say(f"Wrote {out}.")


class _Graph:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def class_maps(self) -> ModelProto:
        """From `image`, RGB in 0-255, to `maps`: the classifier on every cell, not on their mean."""
        x = self._add("Transpose", "image", perm=(0, 3, 1, 2))
        x = self._add("Div", self._add("Sub", x, np.reshape(MEAN, (1, 3, 1, 1))), np.reshape(DEVIATION, (1, 3, 1, 1)))
        x = self._add("Relu", self._convolve(x, "conv1", "bn1", stride=2))
        x = self._add("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2), pads=(1, 1, 1, 1))
        for stage in (1, 2, 3, 4):
            x = self._block(self._block(x, f"layer{stage}.0", stride=min(stage, 2)), f"layer{stage}.1", stride=1)
        x = self._add(
            "Conv", x, self._weights["fc.weight"][..., None, None], self._weights["fc.bias"], kernel_shape=(1, 1)
        )
        self._nodes.append(helper.make_node("Transpose", [x], ["maps"], perm=(0, 2, 3, 1)))
        shapes = {
            "image": (1, *INPUT_SIZE, 3),
            "maps": (1, *(side // 32 for side in INPUT_SIZE), len(self._weights["fc.bias"])),
        }
        image, maps = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items())
        graph = helper.make_graph(self._nodes, "resnet18-cam", [image], [maps], self._constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])

    def _block(self, x: str, name: str, stride: int) -> str:
        y = self._add("Relu", self._convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self._convolve(y, f"{name}.conv2", f"{name}.bn2", 1)
        shortcut = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride) if stride > 1 else x
        return self._add("Relu", self._add("Add", shortcut, y))

    def _convolve(self, x: str, name: str, norm: str, stride: int) -> str:
        side = (kernel := self._weights[f"{name}.weight"]).shape[-1]
        x = self._add("Conv", x, kernel, kernel_shape=(side, side), strides=(stride, stride), pads=[side // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self._add("BatchNormalization", x, *(self._weights[f"{norm}.{part}"] for part in parts))

    def _add(self, kind: str, x: str, *others: str | np.ndarray, **attributes: Any) -> str:
        inputs = [x, *(each if isinstance(each, str) else self._constant(each) for each in others)]
        self._nodes.append(helper.make_node(kind, inputs, [name := f"node{len(self._nodes)}"], **attributes))
        return name

    def _constant(self, value: np.ndarray) -> str:
        self._constants.append(
            numpy_helper.from_array(value.astype(np.float32), name := f"weight{len(self._constants)}")
        )
        return name
