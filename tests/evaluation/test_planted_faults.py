"""Each known way for an export to go wrong is planted, and must be caught."""

import shutil

import pytest
import tensorflow as tf

from edgeship import Detector, EdgeshipError
from edgeship.conversion import onnx as onnx_target
from edgeship.conversion.stage import convert
from edgeship.conversion.targets import Job
from edgeship.evaluation.engine import evaluate
from edgeship.evaluation.verdicts import judge_engine
from edgeship.formats.model import ModelSpec
from edgeship.formats.scores import Evaluation, Score
from edgeship.graphs.frozen import FrozenGraph
from edgeship.runtime import framing
from edgeship.settings import Limits, TargetSettings

FAULTS = {
    "swapped colours": lambda model, image: model(image[..., ::-1]),
    "swapped outputs": lambda model, image: dict(
        zip(("scores", "boxes"), (model(image)[name] for name in ("boxes", "scores")), strict=True)
    ),
    "labels off by one": lambda model, image: (
        (raw := model(image)) | {"scores": tf.gather(raw["scores"], [1, 0], axis=-1)}
    ),
    "collapsed class": lambda model, image: (raw := model(image)) | {"scores": raw["scores"] * [1, 0] - [0, 9]},
    "wrong resize": lambda model, image: model(tf.pad(image[:, ::2, ::2], [[0, 0], [0, 64], [0, 80], [0, 0]])),
}


def verdict_on(engine, run, tmp_path):
    evaluate(run.out / "dataset", engine, None, tmp_path / "score")
    return judge_engine(
        Score.read(tmp_path / "score"), Evaluation.read(run.out / "evaluation").model.accuracy, Limits()
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_converter_fails_the_gate_and_its_file_fails_on_a_device(fault, run, tmp_path, monkeypatch):
    def export(job, path, real=onnx_target.export):
        real(
            Job(
                FrozenGraph.trace(
                    lambda image: FAULTS[fault](job.graph.function, image), job.graph.shape(job.graph.input)
                ),
                "fp32",
            ),
            path,
        )

    monkeypatch.setattr(onnx_target, "export", export)
    convert(run.out / "dataset", run.out / "model", None, "onnx-fp32", TargetSettings(), tmp_path / "faulty")
    assert ModelSpec.read(tmp_path / "faulty").conversion.output_error > 0.5
    verdict = verdict_on(tmp_path / "faulty", run, tmp_path)
    assert (verdict.verdict, verdict.blocks_release) == ("fail", True)
    if fault == "collapsed class":
        assert any("square collapsed" in reason for reason in verdict.reasons)

    device = shutil.copytree(run.out / "engines/onnx-fp32", tmp_path / "device")
    shutil.copy(tmp_path / "faulty/model.onnx", device)
    with pytest.raises(EdgeshipError, match="failed its self-check"):
        Detector.load(device)


def test_a_device_that_resizes_wrongly_fails_the_self_check(run, monkeypatch):
    monkeypatch.setattr(framing, "resize", lambda rgb, size: rgb[: size[0], : size[1]])
    with pytest.raises(EdgeshipError, match="failed its self-check"):
        Detector.load(run.out / "engines/openvino-int8")


def test_class_names_out_of_order_fail_the_gate(run, tmp_path):
    engine = shutil.copytree(run.out / "engines/onnx-fp32", tmp_path / "engine")
    ModelSpec.read(engine).model_copy(update={"classes": ("square", "disc")}).write(engine)
    assert "below" in verdict_on(engine, run, tmp_path).reasons[0]


@pytest.mark.parametrize(
    ("target", "file"), [("onnx-fp32", "model.onnx"), ("openvino-int8", "model.bin"), ("tflite-int8", "model.tflite")]
)
def test_a_truncated_engine_gets_a_verdict_too(target, file, run, tmp_path):
    engine = shutil.copytree(run.out / "engines" / target, tmp_path / "engine")
    (engine / file).write_bytes((engine / file).read_bytes()[:1000])
    assert "cannot load" in verdict_on(engine, run, tmp_path).reasons[0]
