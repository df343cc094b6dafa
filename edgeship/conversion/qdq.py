"""int8 as quantise and dequantise nodes in ONNX, in the one form that TensorRT takes: symmetric, with float biases."""

import copy
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgeship.runtime.runners.onnx import open_runner

LARGEST_CODE = 127


def activation_ranges(model: onnx.ModelProto, calibration: Sequence[np.ndarray]) -> dict[str, float]:
    """Per input of a convolution, its largest magnitude. A mean over the images would clip rare objects."""
    probed = copy.deepcopy(model)
    names = sorted({node.input[0] for node in model.graph.node if node.op_type == "Conv"})
    probed.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    run = open_runner(probed.SerializeToString())
    peaks = [[np.abs(tensors[name]).max() for name in names] for tensors in map(run, calibration)]
    return dict(zip(names, np.max(peaks, axis=0).tolist(), strict=True))


def with_qdq(model: onnx.ModelProto, ranges: Mapping[str, float], chosen: Callable[[str], bool]) -> onnx.ModelProto:
    """A copy in which the convolutions whose names are `chosen` take int8 inputs and per-channel int8 weights."""
    model = copy.deepcopy(model)
    constants = {constant.name: constant for constant in model.graph.initializer}
    nodes: list[onnx.NodeProto] = []
    rounded: dict[str, str] = {}

    def through_int8(tensor: str, peak: np.ndarray) -> str:
        if tensor not in rounded:
            scale = (np.maximum(peak, 1e-6) / LARGEST_CODE).astype(np.float32)
            parameters = {f"{tensor}/scale": scale, f"{tensor}/zero": np.zeros(scale.shape, np.int8)}
            model.graph.initializer.extend(
                numpy_helper.from_array(np.asarray(value), name) for name, value in parameters.items()
            )
            codes, rounded[tensor] = f"{tensor}/int8", f"{tensor}/rounded"
            nodes.append(helper.make_node("QuantizeLinear", [tensor, *parameters], [codes], codes, axis=0))
            nodes.append(
                helper.make_node("DequantizeLinear", [codes, *parameters], [rounded[tensor]], rounded[tensor], axis=0)
            )
        return rounded[tensor]

    for node in model.graph.node:
        if node.op_type == "Conv" and chosen(node.name):
            kernel = numpy_helper.to_array(constants[node.input[1]])
            node.input[0] = through_int8(node.input[0], np.array(ranges[node.input[0]]))
            # Each use of a shared kernel gets a copy: ONNX Runtime cannot load one whose int8 form is shared.
            model.graph.initializer.append(numpy_helper.from_array(kernel, own := f"{node.name}/kernel"))
            node.input[1] = through_int8(own, np.abs(kernel).max(axis=(1, 2, 3)))
        nodes.append(copy.deepcopy(node))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for name in constants.keys() - used:
        model.graph.initializer.remove(constants[name])
    return model
