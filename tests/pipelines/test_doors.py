"""`edgeship run`, `dvc repro` and the KFP pipeline are the same job."""

import json
import re
import shutil
import sys

import pytest
from mlflow import MlflowClient
from ruamel.yaml import YAML

from edgeship.formats.scores import Evaluation, Score
from edgeship.pipelines.dvc_project import dvc_yaml
from edgeship.pipelines.params_file import default_params
from edgeship.pipelines.stage_code import PACKAGE
from edgeship.settings.loading import load_settings
from tests.experiments.runs import recorded_runs
from tests.pipelines.servers import mlflow_server, object_store
from tests.registry.support import registry
from tests.support import QUICK, ROOT, command, edgeship, free_port

TWO_TARGETS = [*QUICK, "targets=onnx-fp32,openvino-int8"]
GIT_IDENTITY = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
DATA_DIGEST = "from edgeship.ingest.object_store import *; print(listing_digest('s3://team/labels'))"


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
    settings = [
        "train.steps=1",
        "split.steps=1",
        "targets=onnx-fp32",
        "robustness.images=2",
        "gate.in_service=out/release",
    ]
    done = edgeship("run", scenes, cwd=tmp_path, settings=settings, succeeds=False)
    assert "nothing was released" in done.stderr
    assert "onnx-fp32: mAP50 is" in done.stderr
    assert "in-service: mAP50-95 is" in done.stderr
    assert not (tmp_path / "out/release").exists()
    assert (tmp_path / "out/previous-release/index.json").read_text() == (run.out / "release/index.json").read_text()
    assert [path.name for path in (tmp_path / "out/engines").iterdir()] == ["onnx-fp32"]
    assert recorded_runs(tmp_path)[1]["pipeline"][0].data.tags["verdict"] == "fail"


@pytest.mark.slow
def test_a_tracking_server_that_is_down_costs_neither_the_model_nor_the_release(run, scenes, tmp_path):
    down = {"MLFLOW_TRACKING_URI": f"http://me:secret@127.0.0.1:{free_port()}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    settings = [f"train.start_from={run.out}/release", "train.steps=1", "split.steps=1", "targets=onnx-fp32"]
    said = edgeship(
        "run", scenes, cwd=tmp_path, env=down, settings=[*settings, "robustness.images=2", "gate.max_loss_drop=1"]
    ).stdout
    assert (tmp_path / "out/release/index.json").is_file()
    assert "secret" not in said + (tmp_path / "out/run.log").read_text()
    command(*re.search("run: (edgeship record .*)", said)[1].split(), cwd=tmp_path)
    assert len(recorded_runs(tmp_path)[1]["pipeline"]) == 1


@pytest.mark.slow
def test_dvc_agrees_and_reruns_only_what_changed(run, scenes, tmp_path):
    installed, project = tmp_path / "installed", tmp_path / "project"
    shutil.copytree(PACKAGE, installed / "edgeship")
    data = shutil.copytree(scenes, tmp_path / "it's my data")
    edgeship("init", project, "--data", data)

    def dvc(*arguments, cwd=project):
        return command("dvc", *arguments, cwd=cwd, env={"PYTHONPATH": str(installed), **GIT_IDENTITY}).stdout

    def git(*arguments):
        command("git", *arguments, cwd=project, env=GIT_IDENTITY)

    def repro(*settings):
        YAML().dump(load_settings(None, settings).model_dump(mode="json"), project / "params.yaml")
        return set(re.findall(r"Running stage '(.*)'", dvc("repro")))

    assert {"train", "release", "push"} < repro(*TWO_TARGETS)
    assert accuracies(project / "out") == accuracies(run.out)
    assert repro(*TWO_TARGETS) == set()
    header, figures = dvc("metrics", "show").strip().splitlines()
    assert "openvino-int8.map50_95" in header.split()
    assert len(figures) < 160
    assert "out/evaluation/packet_loss.csv" in json.loads(dvc("plots", "show", "--json"))["data"]

    dvc("remote", "add", "--default", "team", tmp_path / "remote")
    git("add", ".")
    git("commit", "-m", "Train")
    dvc("push")
    git("clone", ".", clone := tmp_path / "clone")
    dvc("pull", cwd=clone)
    assert re.findall(r"Running stage '(.*)'", dvc("repro", cwd=clone)) == ["package"]
    assert (clone / "out/release/index.json").read_text() == (project / "out/release/index.json").read_text()

    experiment = dvc("exp", "run", "-S", "targets.openvino-int8.calibration_images=20")
    change = json.loads(dvc("metrics", "diff", "--all", "--json"))["out/evaluation/summary.json"][
        "openvino-int8.map50_95"
    ]
    scores = (Score.read(folder / "out/scores/openvino-int8") for folder in (clone, project))
    assert [change["old"], change["new"]] == [score.accuracy.map50_95 for score in scores]
    rerun = set(re.findall(r"Running stage '(.*)'", experiment))
    assert rerun == {"convert@openvino-int8", "evaluate@openvino-int8", "compare", "gate", "record", "release", "push"}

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
def test_kfp_agrees_on_a_teams_servers_and_reruns_only_what_changed(run, scenes, tmp_path):
    with object_store(scenes) as (store, env), mlflow_server(tmp_path) as tracking, registry(tmp_path) as server:
        env |= {"MLFLOW_TRACKING_URI": tracking}
        reference, client = f"{server.host}/fleet/detector:stable", MlflowClient(tracking, tracking)
        team = [*TWO_TARGETS, f"push.reference={reference}", "push.plain_http=true", "kubeflow.nodes.onnx-fp32.cpus=1"]

        def pipeline(*more, **options):
            arguments = ("pipeline", "run", "s3://team/labels", "--if-changed")
            return edgeship(*arguments, cwd=tmp_path, env=env, settings=[*team, *more], **options)

        pipeline()
        assert accuracies(tmp_path / "out") == accuracies(run.out)
        champion = client.get_model_version_by_alias("edgeship", "champion")
        assert (
            champion.tags["oci_digest"][:19]
            in edgeship("pull", reference, "--out", tmp_path / "device", "--plain-http").stdout
        )
        logged = client.search_runs([client.get_experiment_by_name("edgeship").experiment_id])
        assert {each.data.tags.get("mlflow.parentRunId", each.info.run_id) for each in logged} == {champion.run_id}
        assert "nothing to do" in pipeline().stdout

        before = command(sys.executable, "-c", DATA_DIGEST, env=env).stdout
        store.put_object(Bucket="team", Key="labels/train/0.xml", Body=(scenes / "train/1.xml").read_bytes())
        assert command(sys.executable, "-c", DATA_DIGEST, env=env).stdout != before
        store.put_object(Bucket="team", Key="labels/train/0.xml", Body=(scenes / "train/0.xml").read_bytes())

        done = pipeline("targets.openvino-int8.calibration_images=20", "gate.max_megabytes=0.01", succeeds=False)
        assert client.get_model_version_by_alias("edgeship", "champion").version == champion.version
    assert "The gate failed" in done.stderr
    assert Evaluation.read(tmp_path / "out/evaluation").in_service.digest == champion.tags["oci_digest"]
    assert not (tmp_path / "out/release").exists()
    log = (tmp_path / "out/run.log").read_text()
    assert re.findall(r"Training \w+ for|Converting to [\w-]+", log) == ["Converting to openvino-int8"]
    assert "store-secret" not in log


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
        (["run", "--set", "gate.in_service=old/release"], "neither a folder nor"),
        (["pull", "old/release", "--out", "a"], "is not a release folder"),
        (["rollback", "."], "nothing to roll back"),
        (["run", "--set", "train.weights=missing.safetensors"], "train.weights is missing.safetensors, which does not"),
        (["run", "--set", "steps=5"], "Did you mean train.steps or split.steps?"),
        (["run", "--set", "train.input_size=640x512"], "Write a list"),
        (["train", "missing", "--out", "a"], "it does not exist"),
        (["ui"], "Run `edgeship run` here first"),
    ],
)
def test_a_mistake_gets_one_clear_message(arguments, message, tmp_path):
    assert message in edgeship(*arguments, cwd=tmp_path, succeeds=False).stderr
