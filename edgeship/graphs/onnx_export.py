"""Frozen graphs as ONNX."""

import onnx
import tf2onnx

from edgeship.graphs.frozen import FrozenGraph

OPSET = 17


def to_onnx(graph: FrozenGraph) -> onnx.ModelProto:
    model, _ = tf2onnx.convert.from_function(graph.function, graph.signature, opset=OPSET)
    for node in model.graph.node:
        # tf2onnx renames a convolution when it fuses the bias in, and the bias alone still tells the layer.
        if node.op_type == "Conv" and "/" not in node.name:
            node.name = f"{node.input[-1].rpartition('/')[0]}/{node.name}"
    return model
