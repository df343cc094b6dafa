import subprocess

import pytest

from edgeship.experiments.record import record
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.scores import Evaluation
from edgeship.settings import Settings
from tests.experiments.runs import recorded_runs
from tests.support import edgeship, environment, free_port, listens, wait_until


def test_one_parent_holds_the_settings_the_data_the_curves_and_the_report(run):
    client, runs = recorded_runs(run.home)
    (parent,) = runs["pipeline"]
    assert (parent.data.params["train.steps"], parent.data.params["data.digest"]) == (
        "250",
        DatasetInfo.read(run.out / "dataset").digest,
    )
    losses = client.get_metric_history(parent.info.run_id, "box_loss")
    assert losses[-1].value < losses[0].value / 2
    assert {"report.html", "packet_loss.png"} <= {each.path for each in client.list_artifacts(parent.info.run_id)}
    assert {each.data.tags["mlflow.parentRunId"] for each in runs["engine"] + runs["concealer"]} == {parent.info.run_id}


def test_each_engine_and_concealer_is_a_child_with_the_reports_figures(run):
    (client, runs), judged = recorded_runs(run.home), Evaluation.read(run.out / "evaluation")
    logged = {each.info.run_name: each.data.metrics.get("test_map50") for each in runs["engine"]}
    assert logged == {target: score.accuracy and score.accuracy.map50 for target, score in judged.engines.items()}
    curves = {
        each.info.run_name: {
            point.step: point.value for point in client.get_metric_history(each.info.run_id, "by_packet_loss/map50")
        }
        for each in runs["concealer"]
    }
    assert curves == {
        name: {percent: at.mean for percent, at in method.independent.items()}
        for name, method in judged.robustness.methods.items()
    }


def test_a_retry_completes_the_runs_of_the_attempt_before_it(run, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    arguments = (*(run.out / name for name in ("dataset", "model", "evaluation")), Settings(), "job-1")
    with monkeypatch.context() as broken:
        broken.setattr("edgeship.experiments.record._method", lambda method: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            record(*arguments)
    parent = record(*arguments)
    (client, runs), (first_client, once) = recorded_runs(tmp_path), recorded_runs(run.home)
    assert {kind: len(own) for kind, own in runs.items()} == {kind: len(own) for kind, own in once.items()}
    assert {each.info.status for own in runs.values() for each in own} == {"FINISHED"}
    points = first_client.get_metric_history(once["pipeline"][0].info.run_id, "box_loss")
    assert len(client.get_metric_history(parent, "box_loss")) == len(points)


@pytest.mark.slow
def test_the_ui_opens_on_the_loss_curves(run, browser_page):
    port = free_port()
    with subprocess.Popen(
        ["edgeship", "ui", f"--port={port}", "--no-browser"],
        cwd=run.home,
        env=environment(),
        stdout=subprocess.PIPE,
        text=True,
    ) as ui:
        try:
            browser_page.goto(ui.stdout.readline().split()[-1])
            browser_page.wait_for_function(
                "document.querySelectorAll('.scatterlayer .trace').length >= 6", timeout=90_000
            )
        finally:
            ui.terminate()
    wait_until(lambda: not listens(port), 20)


def test_a_tracking_server_that_is_down_is_named(run):
    folders = (run.out / name for name in ("dataset", "model", "evaluation"))
    down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    assert "MLflow failed" in edgeship("record", *folders, env=down, succeeds=False).stderr


def test_a_first_record_that_is_killed_leaves_no_broken_database(run, tmp_path):
    arguments = ["record", *(run.out / name for name in ("dataset", "model", "evaluation"))]
    with subprocess.Popen(["edgeship", *arguments], cwd=tmp_path, env=environment()) as process:
        try:
            wait_until(
                lambda: any(
                    path.stat().st_size > 50_000 for path in tmp_path.glob("*mlflow.db*") if "journal" not in path.name
                )
            )
        finally:
            process.kill()
    edgeship(*arguments, cwd=tmp_path)
    assert len(recorded_runs(tmp_path)[1]["pipeline"]) == 1
    assert [path.name for path in tmp_path.glob("*mlflow.db*")] == ["mlflow.db"]


def test_a_damaged_database_is_named(run, tmp_path):
    (tmp_path / "mlflow.db").write_text("This is no database." * 100)
    folders = (run.out / name for name in ("dataset", "model", "evaluation"))
    assert "not a database" in edgeship("record", *folders, cwd=tmp_path, succeeds=False).stderr
