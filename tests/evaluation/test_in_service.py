"""The comparison with the model in service, and the champion in MLflow that can name it."""

import shutil

import pytest

from edgeship import EdgeshipError
from edgeship.evaluation.compare import compare
from edgeship.evaluation.verdicts import judge_change
from edgeship.experiments.publish import champion, publish
from edgeship.formats.model import ModelSpec
from edgeship.formats.scores import Comparison, Rival
from edgeship.registry.layout import Layout
from edgeship.settings import GateSettings, PushSettings
from tests.experiments.runs import recorded_runs
from tests.registry.support import numbered_release, registry
from tests.support import free_port


def compared(run, folder, model, in_service, **push):
    compare(run.out / "dataset", model, in_service, PushSettings(**push), folder / "comparison")
    return Comparison.read(folder / "comparison")


@pytest.mark.parametrize(
    ("change", "interval", "enough_boxes", "verdict"),
    [
        (-0.05, (-0.08, -0.02), True, "fail"),
        (-0.05, (-0.11, 0.01), True, "pass"),
        (-0.01, (-0.015, -0.005), True, "pass"),
        (-0.3, (-0.5, -0.1), False, "pass"),
    ],
)
def test_only_a_loss_that_is_both_significant_and_large_is_refused(change, interval, enough_boxes, verdict):
    rival = Rival(
        source="",
        digest="",
        target="",
        classes=("a",),
        enough_boxes=enough_boxes,
        map50_95=0.5,
        new_map50_95=0.5 + change,
        interval=interval,
    )
    assert judge_change(Comparison(model_digest="", data_digest="", rival=rival), GateSettings()).verdict == verdict


def test_a_worse_model_is_refused_and_the_same_one_passes(run, tmp_path):
    worse = shutil.copytree(run.out / "engines/onnx-fp32", tmp_path / "worse")
    spec = ModelSpec.read(worse)
    spec.model_copy(update={"anchors": spec.anchors.model_copy(update={"box_scales": (2.0, 2.0, 0.5, 0.5)})}).write(
        worse
    )
    same, lost = (
        compared(run, tmp_path, each, str(run.out / "release")) for each in (run.out / "engines/onnx-fp32", worse)
    )
    assert (same.rival.digest, same.rival.interval) == (Layout(run.out / "release").root().digest, (0, 0))
    assert lost.rival.interval[0] < lost.rival.change < lost.rival.interval[1] < 0
    assert [judge_change(each, GateSettings()).verdict for each in (same, lost)] == ["pass", "fail"]


def test_a_model_in_service_that_cannot_be_reached_stops_the_release(run, tmp_path):
    comparison = compared(run, tmp_path, run.out / "model", None, reference=f"127.0.0.1:{free_port()}/detector")
    verdict = judge_change(comparison, GateSettings())
    assert (verdict.blocks_release, "Could not reach" in verdict.reasons[0]) == (True, True)


def test_the_champion_moves_only_after_a_push_and_is_then_in_service(run, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(run.home / "mlflow.db", "mlflow.db")
    (client, runs), engine = recorded_runs(tmp_path), run.out / "engines/onnx-fp32"
    digest, other = Layout(run.out / "release").root().digest, numbered_release(run, tmp_path, 1)
    (version,) = client.search_model_versions()
    assert (version.tags["oci_digest"], version.run_id, champion()) == (digest, runs["pipeline"][0].info.run_id, None)
    with registry(tmp_path) as server:
        where = {"reference": f"{server.host}/detector:v1", "plain_http": True}
        assert compared(run, tmp_path, engine, None, **where) == Comparison.read(run.out / "comparison")
        publish(run.out / "release", PushSettings(**where))
        with pytest.raises(EdgeshipError, match="Could not reach"):
            publish(other, PushSettings(reference=f"127.0.0.1:{free_port()}/detector:v2"))
        assert (champion(), len(client.search_model_versions())) == ((f"{server.host}/detector:v1@{digest}", True), 2)
        for tag in ("v1", "v2"):
            assert (
                compared(
                    run, tmp_path, engine, None, **where | {"reference": f"{server.host}/detector:{tag}"}
                ).rival.digest
                == digest
            )
        publish(other, PushSettings(**where))
        assert compared(run, tmp_path, engine, "champion").rival.digest == Layout(other).root().digest
