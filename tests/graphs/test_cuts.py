import numpy as np
import pytest
import tensorflow as tf

from edgeship import EdgeshipError
from edgeship.graphs.cuts import choose_cut, find_cuts
from edgeship.graphs.frozen import FrozenGraph
from edgeship.graphs.onnx_export import to_onnx
from edgeship.training.networks.layers import Layers, Weights


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    layers = Layers(Weights())

    def forward(x):
        def conv(x, name, channels, stride=1):
            return layers.conv(x, name, channels, 3, stride=stride, activation=tf.nn.relu, initial_bias=len(name) / 9)

        x = conv(x, "stem", 8, 2)
        x = conv(x + conv(conv(x, "bottleneck", 1), "widening", 8), "shared", 4, 2)
        return {"boxes": conv(x, "one-head", 1), "scores": conv(x, "another-head", 2)}

    saved = tmp_path_factory.mktemp("graph")
    FrozenGraph.trace(forward, (1, 16, 16, 3)).save(saved)
    return FrozenGraph.load(saved)


def test_no_cut_lies_inside_a_skip_connection_or_a_head(graph):
    cuts = find_cuts(graph)
    assert [cut.shape for cut in cuts] == [(8, 8, 8), (8, 8, 8), (4, 4, 4)]
    assert (cuts[0].name, cuts[0].edge_macs) == ("stem/Relu", 8 * 8 * 3 * 3 * 3 * 8)
    assert choose_cut(graph, None) == cuts[-1]
    with pytest.raises(EdgeshipError, match="only at: stem/Relu"):
        choose_cut(graph, "bottleneck/Relu")


def test_the_halves_of_every_cut_make_the_whole(graph):
    image = np.random.default_rng(0).normal(size=(1, 16, 16, 3))
    for edge, cloud in (cut.halves(graph) for cut in find_cuts(graph)):
        np.testing.assert_allclose(
            cloud.run(edge.run(image)["features"])["scores"], graph.run(image)["scores"], atol=1e-5
        )


def test_every_onnx_convolution_is_named_after_its_layer(graph):
    layers = {node.name.split("/")[0] for node in to_onnx(graph).graph.node if node.op_type == "Conv"}
    assert layers == {"stem", "bottleneck", "widening", "shared", "one-head", "another-head"}
