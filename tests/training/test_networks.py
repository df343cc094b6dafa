import json

import numpy as np
import pytest
import tensorflow as tf

from edgeship import Detector, SplitDetector
from edgeship.conversion.stage import convert
from edgeship.formats.dataset import Dataset
from edgeship.formats.images import read_rgb
from edgeship.graphs.frozen import CONVOLUTIONS, FrozenGraph
from edgeship.runtime.anchors import anchors_cxcywh
from edgeship.settings import SplitSettings, TargetSettings, TrainSettings
from edgeship.training.initial_weights import backbone_weights
from edgeship.training.networks import NETWORKS, parnet, vgg
from edgeship.training.networks.layers import Layers, Weights
from edgeship.training.recipe import choose_recipe, design_model
from edgeship.training.split_stage import split
from edgeship.training.stage import build_model, train
from tests.training.make_timm_reference import REFERENCE, fingerprint, generated_input

SMALL = {
    "mobilenet_v4": {"loss": "multibox"},
    "mobilenet_v2": {},
    "parnet": {"width": 0.1},
    "ssd300_vgg16": {"width": 0.1, "weights": "none", "steps": 300, "batch_size": 4},
}


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS)
def test_every_network_learns_saves_converts_and_splits(network, dataset, truth, tmp_path):
    train(
        dataset,
        TrainSettings(**{"network": network, "steps": 200, "batch_size": 8, **SMALL[network]}),
        tmp_path / "model",
    )
    split(dataset, tmp_path / "model", SplitSettings(steps=150), tmp_path / "split")
    convert(dataset, tmp_path / "model", tmp_path / "split", "openvino-fp32", TargetSettings(), tmp_path / "engine")
    engine = Detector.load(tmp_path / "engine", 0.01)
    assert engine.spec.conversion.output_error < 0.001
    assert truth.score_detector(engine).map50 > 0.85
    device, server = SplitDetector.load(tmp_path / "engine"), SplitDetector.load(tmp_path / "split", 0.01)
    found = [server.decode(device.encode(read_rgb(example.path))[5:]) for example in truth.examples]
    assert truth.score(found, server.classes).map50 > 0.75


@pytest.mark.parametrize("name", ["mobilenet_v4", "mobilenet_v2", pytest.param("ssd300_vgg16", marks=pytest.mark.slow)])
def test_imagenet_weights_compute_what_timm_computes(name):
    network = NETWORKS[name]
    layers = Layers(Weights(backbone_weights(network, "imagenet")), backbone_rates=network.backbone_rates)
    backbone = vgg.vgg16_features if name == "ssd300_vgg16" else network.features
    features = backbone(layers, tf.constant(generated_input()), 1.0)
    for stride, wanted in json.loads(REFERENCE.read_text())[name].items():
        np.testing.assert_allclose(fingerprint(features[int(stride)].numpy()), wanted, atol=2e-4)


def test_ssd300_has_the_papers_six_maps_and_8732_boxes(dataset):
    examples, settings = (
        Dataset(dataset).examples("train"),
        TrainSettings(network="ssd300_vgg16", **SMALL["ssd300_vgg16"]),
    )
    spec = design_model(examples, ("disc", "square"), settings)
    outputs = build_model(spec, choose_recipe(examples, spec, settings), {})(tf.zeros((1, 300, 300, 3)))
    assert (len(spec.anchors.levels), len(anchors_cxcywh(spec.anchors, spec.input_size))) == (6, 8732)
    assert (outputs["boxes"].shape, outputs["scores"].shape) == ((1, 8732, 4), (1, 8732, 3))


def test_parnets_branches_fold_into_one_equal_convolution():
    random, layers = np.random.default_rng(0), Layers(Weights())
    x = tf.constant(random.normal(size=(1, 9, 9, 8)), tf.float32)
    parnet.branches(layers, x, "block")
    for variable in layers.weights.variables.values():
        variable.assign(random.uniform(0.5, 2, variable.shape))
    folded = FrozenGraph.trace(lambda x: {"y": parnet.folded_branches(layers, x, "block")}, x.shape)
    np.testing.assert_allclose(folded.run(x.numpy())["y"], parnet.branches(layers, x, "block"), atol=1e-4)
    assert sum(node.op in CONVOLUTIONS for node in folded.definition.node) == 1
