"""The places where a graph can be cut so that one feature map is all that crosses."""

import math
from dataclasses import dataclass

import tensorflow as tf

from edgeship.errors import EdgeshipError
from edgeship.graphs.frozen import FrozenGraph, operation_macs

FINISHING = {"BiasAdd", "FusedBatchNormV3", "Identity", "Relu", "Relu6"}
"""Nothing is gained by cutting just before these."""


@dataclass(frozen=True)
class Cut:
    name: str
    shape: tuple[int, ...]
    """Height, width, channels."""
    edge_macs: int
    """Multiply-adds before the cut."""
    cloud_macs: int

    def halves(self, graph: FrozenGraph) -> tuple[FrozenGraph, FrozenGraph]:
        edge = graph.between(graph.input, {"features": self.name}, "image")
        return edge, graph.between(self.name, graph.outputs, "cut")


def find_cuts(graph: FrozenGraph) -> list[Cut]:
    """In order from the input. A cut is a tensor that every path from the input to an output passes through."""
    on_every_path: dict[str, set[str]] = {graph.input: {graph.input}}
    macs: dict[str, int] = {}
    ancestors: dict[str, set[str]] = {graph.input: set()}
    for operation in graph.graph.get_operations():  # Imported operations are in topological order.
        name = operation.name
        if sources := [tensor.op.name for tensor in operation.inputs if tensor.op.name in on_every_path]:
            on_every_path[name] = set.intersection(*(on_every_path[source] for source in sources)) | {name}
            ancestors[name] = {name}.union(*(ancestors[source] for source in sources))
            macs[name] = operation_macs(operation)
    total = sum(macs.values())
    cuts = []
    shared = set.intersection(*(on_every_path[node] for node in graph.outputs.values()))
    for name in sorted(shared, key=lambda name: len(ancestors[name])):
        edge_macs = sum(macs[each] for each in ancestors[name])
        if edge_macs and len(graph.shape(name)) == 4 and _is_finished(graph.graph.get_operation_by_name(name)):
            cuts.append(Cut(name, graph.shape(name)[1:], edge_macs, total - edge_macs))
    return cuts


def choose_cut(graph: FrozenGraph, name: str | None) -> Cut:
    """With no name: the smallest tensor, and of equals the deepest."""
    cuts = {cut.name: cut for cut in find_cuts(graph)}
    if name is None:
        return min(reversed(cuts.values()), key=lambda cut: math.prod(cut.shape))
    if name not in cuts:
        raise EdgeshipError(f"split.cut is {name!r}, but this model can be cut only at: {', '.join(cuts)}.")
    return cuts[name]


def cut_table(graph: FrozenGraph) -> list[list[str]]:
    default = choose_cut(graph, None)
    return [
        ["cut", "features", "edge MMACs", "share", "kB at 8 bits", ""],
        *(
            [
                cut.name,
                "x".join(map(str, cut.shape)),
                f"{cut.edge_macs / 1e6:.1f}",
                f"{cut.edge_macs / (cut.edge_macs + cut.cloud_macs):.0%}",
                f"{math.prod(cut.shape) / 1000:.1f}",
                "default" if cut == default else "",
            ]
            for cut in find_cuts(graph)
        ),
    ]


def _is_finished(operation: tf.Operation) -> bool:
    users = {user.type for user in operation.outputs[0].consumers()}
    return operation.type != "Pad" and not users <= FINISHING
