"""`edgeship run`, `dvc repro` and the KFP pipeline are the same job."""

import json
import re
import shutil

import pytest
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec
from ruamel.yaml import YAML

from edgeship.formats.scores import Evaluation
from edgeship.pipelines.dvc_project import dvc_yaml
from edgeship.pipelines.params_file import default_params
from edgeship.pipelines.stage_code import PACKAGE
from edgeship.settings import load_settings
from tests.experiments.runs import recorded_runs
from tests.support import QUICK, ROOT, command, edgeship

TWO_TARGETS = [*QUICK, "targets=onnx-fp32,openvino-int8"]


def accuracies(out):
    judged = Evaluation.read(out / "evaluation")
    engines = {
        target: (judged.engines[target].accuracy, judged.engines[target].split_map50)
        for target in ("onnx-fp32", "openvino-int8")
    }
    return (
        judged.model.accuracy,
        engines,
        {name: (each.independent, each.bursts) for name, each in judged.robustness.methods.items()},
    )


def test_a_run_ends_with_its_table_and_shows_no_library_noise(run):
    table = run.terminal[run.terminal.index("\nengine ") :].splitlines()[1:7]
    assert table[0].split() == ["engine", "mAP50", "mAP50-95", "change", "ms", "MB", "verdict"]
    assert [row.split()[0] for row in table[1:]] == [
        "trained",
        "onnx-fp32",
        "openvino-int8",
        "tensorrt-fp16",
        "tflite-int8",
    ]
    assert "Report: out/evaluation/report.html" in run.terminal
    assert not re.search(r"(?i)warning|\bINFO\b|\.cc:\d+", run.terminal)
    assert re.search(r"\.cc:\d+", (run.out / "run.log").read_text())


@pytest.mark.slow
def test_a_useless_model_is_recorded_but_not_released_and_the_last_release_is_kept(run, scenes, tmp_path):
    shutil.copytree(run.out, tmp_path / "out")
    settings = ["train.steps=1", "split.steps=1", "targets=onnx-fp32", "robustness.images=2"]
    done = edgeship("run", scenes, cwd=tmp_path, settings=settings, succeeds=False)
    assert "nothing was released" in done.stderr
    assert "onnx-fp32: mAP50 is" in done.stderr
    assert not (tmp_path / "out/release").exists()
    assert (tmp_path / "out/previous-release/index.json").read_text() == (run.out / "release/index.json").read_text()
    assert [path.name for path in (tmp_path / "out/engines").iterdir()] == ["onnx-fp32"]
    assert recorded_runs(tmp_path)[1]["pipeline"][0].data.tags["verdict"] == "fail"


@pytest.mark.slow
def test_dvc_agrees_and_reruns_only_what_changed(run, scenes, tmp_path):
    installed, project = tmp_path / "installed", tmp_path / "project"
    shutil.copytree(PACKAGE, installed / "edgeship")
    data = shutil.copytree(scenes, tmp_path / "it's my data")
    edgeship("init", project, "--data", data)

    def dvc(*arguments):
        return command("dvc", *arguments, cwd=project, env={"PYTHONPATH": str(installed)}).stdout

    def repro(*settings):
        YAML().dump(load_settings(None, settings).model_dump(mode="json"), project / "params.yaml")
        return set(re.findall(r"Running stage '(.*)'", dvc("repro")))

    assert {"train", "release", "push"} < repro(*TWO_TARGETS)
    assert accuracies(project / "out") == accuracies(run.out)
    assert repro(*TWO_TARGETS) == set()
    assert "engines.openvino-int8.accuracy.map50" in dvc("metrics", "show")
    assert "out/evaluation/packet_loss.csv" in json.loads(dvc("plots", "show", "--json"))["data"]
    rerun = repro(*TWO_TARGETS, "targets.openvino-int8.calibration_images=20")
    assert rerun == {"convert@openvino-int8", "evaluate@openvino-int8", "gate", "record", "release", "push"}

    with (installed / "edgeship/conversion/qdq.py").open("a") as file:
        file.write("# A new version.\n")
    (data / "train/0.xml").write_text((data / "train/1.xml").read_text())
    assert set(json.loads(dvc("status", "--json"))) == {
        "package",
        "ingest",
        "convert@onnx-fp32",
        "convert@openvino-int8",
    }


@pytest.mark.slow
def test_kfp_agrees_and_reruns_only_what_changed(run, scenes, tmp_path):
    edgeship("pipeline", "run", scenes, cwd=tmp_path, settings=TWO_TARGETS)
    assert accuracies(tmp_path / "out") == accuracies(run.out)
    assert (tmp_path / "out/release/index.json").is_file()
    changed = [
        *TWO_TARGETS,
        "targets.openvino-int8.calibration_images=20",
        "gate.max_loss_drop=0",
        "gate.min_map50=1",
        "gate.max_drop=0",
    ]
    done = edgeship(
        "pipeline", "run", scenes, cwd=tmp_path, settings=[*changed, "robustness.loss_percents=[80]"], succeeds=False
    )
    assert "The gate failed" in done.stderr
    assert not (tmp_path / "out/release").exists()
    log = (tmp_path / "out/run.log").read_text()
    assert re.findall(r"Training \w+ for|Converting to [\w-]+", log) == ["Converting to openvino-int8"]


def test_the_pipeline_compiles_to_a_valid_spec_with_the_targets_in_parallel(tmp_path):
    edgeship("pipeline", "compile", "--out", tmp_path / "pipeline.yaml", settings=["train.steps=7"])
    spec = ParseDict(YAML(typ="safe").load(tmp_path / "pipeline.yaml"), PipelineSpec())
    assert json.loads(spec.root.input_definitions.parameters["train"].default_value.string_value)["steps"] == 7
    (loop,) = (task for task in spec.root.dag.tasks.values() if task.HasField("parameter_iterator"))
    assert set(spec.components[loop.component_ref.name].dag.tasks) == {"convert", "evaluate"}
    assert not spec.root.dag.tasks["push"].caching_options.enable_cache


def test_the_checkouts_own_dvc_files_are_current():
    assert (ROOT / "dvc.yaml").read_text() == dvc_yaml(None, "edgeship")
    assert (ROOT / "params.yaml").read_text() == default_params()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing"], "missing does not exist"),
        (["run", "."], "holds no labels"),
        (["run", "--params", "missing.yaml"], "missing.yaml: No such file"),
        (["run", "--set", "push.reference=nowhere"], "HOST/NAME:TAG"),
        (["detect", ".", "missing.jpg", "--out", "a.jsonl"], "missing.jpg does not exist"),
        (["push", ".", "localhost:1/a"], "is not a release"),
        (["ui"], "Run `edgeship run` here first"),
    ],
)
def test_a_mistake_gets_one_clear_message(arguments, message, tmp_path):
    assert message in edgeship(*arguments, cwd=tmp_path, succeeds=False).stderr
