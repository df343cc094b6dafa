"""The pipeline as a cluster would get it. test_doors.py runs it."""

import json
import re

import pytest
from google.protobuf.json_format import MessageToDict
from kfp import compiler, components, dsl
from ruamel.yaml import YAML

from edgeship import EdgeshipError, __version__
from edgeship.pipelines import kubeflow_nodes, kubeflow_submit
from edgeship.pipelines.kubeflow import compile_pipeline
from edgeship.settings import Settings
from edgeship.settings.loading import load_settings
from edgeship.training.networks import NETWORKS
from tests.pipelines.servers import pipelines_server
from tests.support import ROOT, edgeship, free_port

NODES = "kubeflow.nodes={train: {gpus: 1, gigabytes: 16}, tensorrt-fp16: {gpus: 1, selector: {gpu: l4}, image: gpu:1}}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("KF_PIPELINES_TOKEN", "kfp-secret")
    monkeypatch.setattr(kubeflow_submit, "POLL_SECONDS", 0)
    with pipelines_server() as server:
        yield server


def submit(host, data="s3://team/labels", settings=(), cron=None, wait=False):
    kubeflow_submit.submit(data, load_settings(None, settings), host, None, "edgeship", cron, wait)


def test_a_submitted_run_has_its_nodes_retries_and_secrets_by_name_only(server):
    secrets = {"AWS_SECRET_ACCESS_KEY": "store-secret", "MLFLOW_TRACKING_URI": "http://me:mlflow-secret@mlflow.test"}
    arguments = ("pipeline", "submit", "s3://team/labels", "--host", server.url)
    said = edgeship(*arguments, settings=["train.steps=7", "kubeflow.image=cpu:1", NODES], env=secrets).stdout
    ((path, body, spec, platform),) = server.submitted
    assert (path, "run-1" in said, "-secret" in json.dumps(body) + said) == ("/apis/v2beta1/runs", True, False)
    defaults = {name: each.default_value.string_value for name, each in spec.root.input_definitions.parameters.items()}
    assert (defaults["data"], json.loads(defaults["train"])["steps"]) == ("s3://team/labels", 7)

    containers = {name: each["container"] for name, each in MessageToDict(spec.deployment_spec)["executors"].items()}
    on_gpu = {name: each["image"] for name, each in containers.items() if "accelerator" in each["resources"]}
    assert on_gpu == {"exec-train": "cpu:1", "exec-convert-2": "gpu:1", "exec-evaluate-2": "gpu:1"}
    assert all(each["resources"]["resourceCpuRequest"] for each in containers.values())
    assert containers["exec-train"]["resources"]["resourceMemoryRequest"] == "16Gi"
    placed = MessageToDict(platform)["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert placed["exec-evaluate-2"]["nodeSelector"]["labels"] == {"gpu": "l4"}
    assert [name for name, each in placed.items() if "edgeship-signing" in json.dumps(each)] == ["exec-push"]

    tasks = {name: task for each in (spec.root, *spec.components.values()) for name, task in each.dag.tasks.items()}
    lists = [
        MessageToDict(task.inputs.parameters["targets"].runtime_value.constant)
        for name, task in tasks.items()
        if "list" in name
    ]
    assert sorted([each["target"] for each in own] for own in lists) == [
        ["onnx-fp32", "openvino-int8", "tflite-int8"],
        ["tensorrt-fp16"],
    ]
    assert sum(task.HasField("parameter_iterator") for task in tasks.values()) == 2
    uncached = {
        name for name, task in tasks.items() if f"exec-{name}" in containers and not task.caching_options.enable_cache
    }
    assert (uncached, tasks["train"].retry_policy.max_retry_count) == ({"inspect", "compare", "record", "push"}, 2)


def test_waiting_follows_the_run_and_fails_with_it(server):
    server.states = ["PENDING", "RUNNING", "SUCCEEDED", "RUNNING", "CANCELED", "FAILED"]
    submit(server.url, wait=True)
    with pytest.raises(EdgeshipError, match="did not succeed"):
        submit(server.url, wait=True)
    assert (
        "Failed tasks: release" in edgeship("pipeline", "submit", "--host", server.url, "--wait", succeeds=False).stderr
    )


def test_a_recurring_run_acts_only_on_change_and_its_schedule_gains_the_seconds(server):
    submit(server.url, cron="30 2 * * mon-fri")
    ((path, body, _, _),) = server.submitted
    assert (path, body["trigger"]["cron_schedule"]["cron"]) == ("/apis/v2beta1/recurringruns", "0 30 2 * * mon-fri")
    assert (body["runtime_config"]["parameters"], body["no_catchup"]) == ({"only_if_changed": True}, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": "labels"}, "DATA is labels, but must be a URI"),
        ({"data": "/data/labels"}, "with kubeflow.volume set"),
        ({"data": "s3://me:secret@team/labels"}, "no credentials"),
        ({"settings": ["train.start_from=out/release"]}, "train.start_from is out/release"),
        ({"settings": ["kubeflow.nodes.trian.gpus=1"]}, "trian"),
        ({"settings": ["push.reference=detector"]}, "HOST/NAME:TAG"),
        ({"cron": "nightly"}, "--cron is"),
        ({"cron": "0 25 * * *"}, "--cron is"),
        ({"cron": "0 2 * * *", "wait": True}, "no end to wait for"),
    ],
)
def test_a_mistake_is_caught_before_anything_is_submitted(arguments, message, server):
    with pytest.raises(EdgeshipError, match=message):
        submit(server.url, **arguments)
    assert server.submitted == []


def test_a_server_that_refuses_or_is_down_is_named(server, monkeypatch):
    monkeypatch.delenv("KF_PIPELINES_TOKEN")
    for host, message in {
        server.url: "set KF_PIPELINES_TOKEN",
        f"http://127.0.0.1:{free_port()}": "Could not reach",
    }.items():
        with pytest.raises(EdgeshipError, match=message):
            submit(host)


def test_each_component_loads_alone_with_its_inputs_documented(tmp_path):
    edgeship("pipeline", "components", "--out", tmp_path, settings=["kubeflow.image=cpu:1"])
    loaded = {path.stem: components.load_component_from_file(str(path)) for path in tmp_path.glob("*.yaml")}
    assert len(loaded) == 12
    for name, component in loaded.items():
        definitions = component.pipeline_spec.root.input_definitions
        described = YAML().load(tmp_path / f"{name}.yaml")["root"]["inputDefinitions"]
        assert len(definitions.parameters) + len(definitions.artifacts) == sum(
            "description" in each for kind in described.values() for each in kind.values()
        )
        assert component.component_spec.implementation.container.image == "cpu:1"

    @dsl.pipeline
    def someone_elses():
        dataset = loaded["ingest"]().outputs["dataset"]
        loaded["convert"](dataset=dataset, model=loaded["train"](dataset=dataset).output, target="onnx-fp32")

    compiler.Compiler().compile(someone_elses, str(tmp_path / "theirs.yaml"))


def test_infra_names_what_the_code_uses():
    secrets = {
        each["metadata"]["name"]: each["stringData"] for each in YAML().load_all(ROOT / "infra/kubernetes/secrets.yaml")
    }
    assert secrets.keys() == {*kubeflow_nodes.AS_VARIABLES, *kubeflow_nodes.AS_FILES}
    for name, (variables, _) in kubeflow_nodes.AS_VARIABLES.items():
        assert set(filter(str.isupper, secrets[name])) <= set(variables)
    recipe = (ROOT / "infra/pipeline.Dockerfile").read_text()
    assert NETWORKS[load_settings().train.network].imagenet in recipe
    assert set(re.findall(r"edgeship:([\d.]+)", recipe + (ROOT / "infra/compose.yaml").read_text())) == {__version__}


def test_compiling_replaces_an_earlier_pipeline_and_no_other_file(tmp_path):
    (tmp_path / "params.yaml").write_text("train: {steps: 5}")
    for _ in range(2):
        compile_pipeline(None, Settings(), tmp_path / "pipeline.yaml")
    with pytest.raises(EdgeshipError, match="does not hold such results"):
        compile_pipeline(None, Settings(), tmp_path / "params.yaml")
