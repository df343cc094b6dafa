"""Frozen graphs as ONNX."""

import onnx
import tf2onnx

from edgeship.graphs.frozen import FrozenGraph

OPSET = 17


def to_onnx(graph: FrozenGraph) -> onnx.ModelProto:
    model, _ = tf2onnx.convert.from_function(graph.function, graph.signature, opset=OPSET)
    return model
