import importlib.util
import shutil
from typing import get_args

import numpy as np
import onnx
import pytest
import tensorflow as tf

from edgeship import Detector, EdgeshipError
from edgeship.conversion.int8_budget import by_sensitivity, within_budget
from edgeship.conversion.stage import convert
from edgeship.conversion.targets import Job, converter, own_or_proxy
from edgeship.formats.scores import Evaluation
from edgeship.graphs.frozen import FrozenGraph
from edgeship.runtime.runners import graph_path
from edgeship.runtime.self_check import TOLERANCES, output_error
from edgeship.settings import TargetName, TargetSettings
from tests.scenes import scene
from tests.support import assert_same_detections, needs


@pytest.fixture(scope="module")
def engine_for(run, tmp_path_factory):
    root = shutil.copytree(run.out / "engines", tmp_path_factory.mktemp("more") / "engines")

    def engine(target):
        if not (root / target).exists():
            convert(
                run.out / "dataset",
                run.out / "model",
                None,
                target,
                TargetSettings(calibration_images=16, max_int8_drop=0.02),
                root / target,
            )
        return root / target

    return engine


@pytest.fixture
def tensorrt():
    needs(any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))), "TensorRT")
    return importlib.import_module("edgeship.runtime.runners.tensorrt")


@pytest.mark.parametrize("target", get_args(TargetName))
def test_every_target_keeps_the_trained_models_outputs_and_accuracy(target, engine_for, run, truth):
    detector = Detector.load(engine_for(target), 0.01, runtime="onnx" if target.startswith("tensorrt") else None)
    precision, trained = detector.spec.precision, Evaluation.read(run.out / "evaluation").model.accuracy
    assert detector.spec.conversion.output_error <= TOLERANCES[precision] / 2
    assert precision == "fp32" or detector.spec.conversion.output_error > 0
    assert truth.score_detector(detector).map50_95 == pytest.approx(
        trained.map50_95, abs=0.04 if precision == "int8" else 0.005
    )
    assert trained.map50 > 0.95


def test_opencv_runs_an_onnx_engine_alike(engine_for):
    found, wanted = (
        Detector.load(engine_for("onnx-fp32"), runtime=runtime)(scene(60)[0]) for runtime in ("opencv", None)
    )
    assert_same_detections(found, wanted)


@pytest.mark.parametrize(("precision", "kind"), [("fp32", "FLOAT"), ("fp16", "FLOAT16"), ("int8", "INT8")])
def test_tensorrt_builds_each_precision_from_the_onnx_alone(precision, kind, engine_for, tensorrt):
    path = engine_for(f"tensorrt-{precision}") / "model.onnx"
    onnx.checker.check_model(path, full_check=True)
    assert getattr(onnx.TensorProto, kind) in {constant.data_type for constant in onnx.load(path).graph.initializer}
    assert len(tensorrt.build(path)) > 100_000


def test_a_built_engine_is_refused_on_another_gpu_and_the_device_builds_its_own_once(tensorrt, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    builds = iter([b"shipped", b"built here"])
    monkeypatch.setattr(tensorrt, "build", lambda path: next(builds))
    stamp = tensorrt.Stamp(gpu="Orin sm_87", tensorrt="tensorrt 10.3.0", onnx_digest="sha256:1")
    tensorrt.write_plan(tmp_path / "model.plan", tmp_path / "model.onnx", stamp)
    assert tensorrt.engine_for(tmp_path / "model.onnx", stamp) == b"shipped"
    for field in ("gpu", "tensorrt", "onnx_digest"):
        assert tensorrt.read_plan(tmp_path / "model.plan", stamp.model_copy(update={field: "other"})) is None
    other = stamp.model_copy(update={"gpu": "L4 sm_89"})
    assert [tensorrt.engine_for(tmp_path / "model.onnx", other) for _ in range(2)] == [b"built here"] * 2


def test_tensorrt_names_what_it_cannot_parse(tensorrt, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"not a model")
    with pytest.raises(EdgeshipError, match="cannot parse"):
        tensorrt.build(tmp_path / "model.onnx")


@pytest.fixture(scope="module")
def fragile():
    """One channel between `wide` and `narrow` is a thousand times the others, which int8 then rounds to nothing."""
    random, gains = np.random.default_rng(0), np.float32([1000] + [1] * 7)

    def forward(x):
        for name, scale in {
            "first": 0.01,
            "second": 1,
            "wide": gains,
            "narrow": 1 / gains[:, None],
            "third": 1,
            "fourth": 1,
            "fifth": 1,
            "last": 1,
        }.items():
            with tf.name_scope(name):
                kernel = random.normal(0.1, 0.4, (1, 1, x.shape[-1], 8)).astype(np.float32) * scale
                x = tf.nn.relu6(x) if name in ("second", "wide") else x
                x = tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), random.normal(0, 0.01, 8).astype(np.float32))
        return {"scores": x}

    return Job(
        FrozenGraph.trace(forward, (1, 32, 32, 3)), "int8", list(random.integers(0, 256, (4, 1, 32, 32, 3), np.uint8))
    )


def test_the_sensitive_layer_ranks_first(fragile):
    assert by_sensitivity(fragile)[0] == "narrow"


@pytest.mark.parametrize("runtime", ["openvino", "tflite", "tensorrt"])
def test_int8_keeps_just_enough_layers_in_floating_point(runtime, fragile, tmp_path):
    path, probe = graph_path(tmp_path, "model", runtime), fragile.calibration[1]

    def error(job):
        converter(runtime).export(job, path)
        return output_error(own_or_proxy(path, runtime)(probe), fragile.graph.run(probe))

    assert error(fragile) > 0.3
    kept = within_budget(fragile, error, budget=0.2)
    assert "narrow" in kept.float_layers
    assert len(kept.float_layers) <= 4
    assert error(kept) <= 0.2


def test_layers_that_share_a_kernel_can_be_int8(tmp_path):
    random = np.random.default_rng(0)
    kernel = random.normal(0, 0.3, (1, 1, 3, 3)).astype(np.float32)

    def forward(x):
        for name in ("first", "second", "third"):
            with tf.name_scope(name):
                x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), np.float32([50, 60, 70])))
        return {"scores": x}

    job = Job(
        FrozenGraph.trace(forward, (1, 8, 8, 3)), "int8", list(random.integers(0, 256, (2, 1, 8, 8, 3), np.uint8))
    )
    converter("tensorrt").export(job, tmp_path / "model.onnx")
    found = own_or_proxy(tmp_path / "model.onnx", "onnx")(job.calibration[0])
    assert output_error(found, job.graph.run(job.calibration[0])) < 0.3
