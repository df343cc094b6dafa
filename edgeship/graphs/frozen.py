"""A network as a frozen graph with one input, named outputs and static shapes."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.util import get_grappler_config, run_graph_optimizations
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from edgeship.errors import EdgeshipError
from edgeship.formats.model import SAVED_MODEL, TRAINED, ModelSpec

Forward = Callable[[tf.Tensor], Mapping[str, tf.Tensor]]
CALL_SCOPE = re.compile(r"^(Stateful)?PartitionedCall/")
CONVOLUTIONS = {"Conv2D", "DepthwiseConv2dNative"}


@dataclass(frozen=True)
class FrozenGraph:
    """Tensors are named by the nodes that make them."""

    definition: tf.compat.v1.GraphDef
    input: str
    outputs: Mapping[str, str]
    input_name: str = "image"

    @classmethod
    def trace(cls, forward: Forward, shape: tuple[int, ...], input_name: str = "image") -> "FrozenGraph":
        function = tf.function(forward, autograph=False).get_concrete_function(tf.TensorSpec(shape, name=input_name))
        return cls.freeze(function, input_name)

    @classmethod
    def freeze(cls, function: tf.types.experimental.ConcreteFunction, input_name: str = "image") -> "FrozenGraph":
        """Turns variables into constants and folds them, batch norms included."""
        frozen = convert_variables_to_constants_v2(function)
        definition = run_graph_optimizations(
            frozen.graph.as_graph_def(),
            frozen.inputs,
            frozen.outputs,
            get_grappler_config(["constfold", "dependency"]),
            graph=frozen.graph,
        )
        _shorten_names(definition)
        outputs = zip(sorted(function.structured_outputs), frozen.outputs, strict=True)
        return cls(definition, frozen.inputs[0].op.name, {name: each.op.name for name, each in outputs}, input_name)

    @classmethod
    def load(cls, saved_model: Path) -> "FrozenGraph":
        signature = load_signature(saved_model)
        return cls.freeze(signature, next(iter(signature.structured_input_signature[1])))

    def save(self, saved_model: Path) -> None:
        tf.saved_model.save(tf.Module(), str(saved_model), signatures=self.function.get_concrete_function())

    @cached_property
    def graph(self) -> tf.Graph:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(self.definition, name="")
        return graph

    def shape(self, node: str) -> tuple[int, ...]:
        return tuple(self.graph.get_tensor_by_name(f"{node}:0").shape)

    @property
    def macs(self) -> int:
        return sum(map(operation_macs, self.graph.get_operations()))

    @property
    def signature(self) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(self.shape(self.input), name=self.input_name)]

    @cached_property
    def function(self) -> tf.types.experimental.PolymorphicFunction:
        return tf.function(self.apply, input_signature=self.signature, autograph=False)

    def apply(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        """Adds this graph to the one being traced, under the same node names."""
        tensors = tf.import_graph_def(
            self.definition, {self.input: x}, [f"{node}:0" for node in self.outputs.values()], name=""
        )
        return dict(zip(self.outputs, tensors, strict=True))

    def run(self, array: np.ndarray) -> dict[str, np.ndarray]:
        """A `Runner`."""
        return {name: output.numpy() for name, output in self.function(array.astype(np.float32)).items()}

    def between(
        self, start: str, outputs: Mapping[str, str], input_name: str, shape: tuple[int, ...] = ()
    ) -> "FrozenGraph":
        """The part of this graph that computes `outputs` from the node `start`."""
        definition = tf.compat.v1.GraphDef()
        definition.CopyFrom(self.definition)
        node = next(node for node in definition.node if node.name == start)
        node.CopyFrom(tf.compat.v1.NodeDef(name=start, op="Placeholder"))
        node.attr["dtype"].type = tf.float32.as_datatype_enum
        node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape or self.shape(start)).as_proto())
        return FrozenGraph(
            tf.compat.v1.graph_util.extract_sub_graph(definition, list(outputs.values())), start, outputs, input_name
        )


def operation_macs(operation: tf.Operation) -> int:
    """Multiply-adds. Only convolutions count."""
    if operation.type not in CONVOLUTIONS:
        return 0
    return math.prod(operation.outputs[0].shape[:3]) * math.prod(operation.inputs[1].shape)


def _shorten_names(definition: tf.compat.v1.GraphDef) -> None:
    """Drops what saving puts before a layer's name, since users see and type these names."""
    taken = {node.name for node in definition.node}
    shorter = {name: short for name in taken if (short := CALL_SCOPE.sub("", name)) not in taken}
    for node in definition.node:
        node.name = shorter.get(node.name, node.name)
        node.input[:] = [re.sub("[^^:]+", lambda name: shorter.get(name[0], name[0]), each) for each in node.input]


def load_signature(saved_model: Path) -> tf.types.experimental.ConcreteFunction:
    try:
        loaded = tf.saved_model.load(str(saved_model))
        signature = loaded.signatures["serving_default"]
    except Exception as error:  # TensorFlow's and protobuf's errors share no type.
        raise EdgeshipError(f"{saved_model} is missing or damaged. Copy or train the model again.") from error
    signature.owner = loaded  # It holds its variables only weakly.
    return signature


def load_model(folder: Path) -> tuple[ModelSpec, FrozenGraph]:
    spec = ModelSpec.read(folder)
    if spec.target != TRAINED:
        raise EdgeshipError(f"{folder} holds an engine for {spec.target}. Use the folder made by `edgeship train`.")
    return spec, FrozenGraph.load(folder / SAVED_MODEL)
