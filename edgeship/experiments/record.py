"""The record stage: one parent run, with a child for each engine and for each concealer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.colors import TABLEAU_COLORS
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from edgeship.experiments.store import experiment
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.folders import files_under, folder_digest, text_digest
from edgeship.formats.model import ModelSpec, TrainingLog
from edgeship.formats.scores import Accuracy, Evaluation, Method, Offloading, Score
from edgeship.settings import Settings

Curves = Mapping[str, Sequence[tuple[int, float]]]
COLOURS = list(TABLEAU_COLORS.values())
"""The UI picks colours at random, often the same for two runs."""
ATTEMPT_TAG = "job_key"
LONGEST_NAME, LONGEST_VALUE = 200, 5000


@dataclass(frozen=True)
class Runs:
    client: MlflowClient
    experiment_id: str
    job: str
    """The same in each attempt at one pipeline run. Empty where nothing is retried."""

    @contextmanager
    def run(self, name: str, tags: Mapping[str, str], params: Mapping[str, Any], curves: Curves) -> Iterator[str]:
        info = self._found_or_made(name, tags).info
        # With the run's own time, the points that a retry logs again are the same points.
        run_id, now = info.run_id, info.start_time
        status = "FAILED"
        try:
            self.client.log_batch(
                run_id,
                metrics=[Metric(key, value, now, step) for key, curve in curves.items() for step, value in curve],
                params=[Param(key, str(value)[:LONGEST_VALUE]) for key, value in _flatten(params)],
            )
            yield run_id
            status = "FINISHED"
        finally:
            self.client.set_terminated(run_id, status)

    def _found_or_made(self, name: str, tags: Mapping[str, str]) -> Run:
        identity = {ATTEMPT_TAG: text_digest([self.job, tags["kind"], name])} if self.job else {}
        query = f"tags.{ATTEMPT_TAG} = '{identity.get(ATTEMPT_TAG)}'"
        earlier = self.client.search_runs([self.experiment_id], query) if identity else []
        return (
            earlier[0]
            if earlier
            else self.client.create_run(self.experiment_id, tags={**tags, **identity}, run_name=name)
        )

    def child(self, parent: str, name: str, tags: Mapping[str, str], params: Mapping[str, Any], curves: Curves) -> None:
        with self.run(name, {"mlflow.parentRunId": parent, **tags}, params, curves):
            pass


def record(dataset: Path, model: Path, evaluation: Path, settings: Settings, job: str = "") -> str:
    """Returns the parent run's id."""
    data, spec, log, judged = (
        DatasetInfo.read(dataset),
        ModelSpec.read(model),
        TrainingLog.read(model),
        Evaluation.read(evaluation),
    )
    tags = {"kind": "pipeline", "verdict": "pass" if judged.passed else "fail", "model_digest": spec.model_digest}
    rival = judged.in_service
    params = {
        **settings.model_dump(mode="json", exclude={"kubeflow"}),
        "data": data.model_dump(mode="json", include={"digest", "classes", "images", "generated"}),
        "chosen": {**log.recipe, **spec.model_dump(mode="json", include={"input_size", "plan"})},
    }
    with experiment() as opened:
        runs = Runs(*opened, job and job + folder_digest(evaluation))
        with runs.run(
            f"{spec.network}-{spec.model_digest[7:15]}",
            tags,
            params,
            {
                **log.curves,
                **_score(judged.model),
                **_as_curves({"change_from_in_service": rival.change if rival else None}),
            },
        ) as parent:
            for path in (*files_under(evaluation), model / ModelSpec.FILE):
                runs.client.log_artifact(parent, str(path))
            for target, score in judged.engines.items():
                verdict = judged.verdicts[target]
                about = {"kind": "engine", "verdict": verdict.verdict, "mlflow.note.content": _as_code(verdict.reasons)}
                runs.child(parent, target, about, {"target": target}, _score(score))
            for (name, method), colour in zip(judged.robustness.methods.items(), cycle(COLOURS)):
                runs.child(
                    parent, name, {"kind": "concealer", "mlflow.runColor": colour}, {"concealer": name}, _method(method)
                )
    return parent


def record_offloading(folder: Path, params: Mapping[str, Any]) -> None:
    """A child run for each policy. The step is the bandwidth in kbit/s, so the UI draws F1 against it."""
    scores = Offloading.read(folder)
    whole = _as_curves({"full_frame_f1": scores.full_frame.f1, "full_frame_bytes": scores.full_frame.frame_bytes})
    with experiment() as opened:
        runs = Runs(*opened, "")
        with runs.run("offloading", {"kind": "offloading"}, {**params, "fps": scores.fps}, whole) as parent:
            for path in files_under(folder):
                runs.client.log_artifact(parent, str(path))
            for (name, own), colour in zip(scores.policies.items(), cycle(COLOURS)):
                curve = [(round(1000 * mbps), own[link].f1) for link, mbps in scores.mbps.items()]
                on_trace = _as_curves({"trace_f1": own["trace"].f1 if "trace" in own else None})
                tags = {"kind": "policy", "mlflow.runColor": colour}
                runs.child(parent, name, tags, {"policy": name}, {"by_kbps/f1": curve, **on_trace})


def _score(score: Score) -> Curves:
    error = score.conversion.output_error if score.conversion else None
    scalars = {
        "latency_ms": score.milliseconds,
        "size_mb": score.megabytes,
        "split_map50": score.split_map50,
        "regions_drop": score.regions_drop,
        "output_error": error,
        **(score.tracking.model_dump(exclude={"frames"}) if score.tracking else {}),
    }
    return _as_curves({**_accuracy("test", score.accuracy), **_accuracy("proxy", score.proxy), **scalars})


def _accuracy(prefix: str, accuracy: Accuracy | None) -> dict[str, float]:
    if accuracy is None:
        return {}
    values = {f"{prefix}_map50": accuracy.map50, f"{prefix}_map50_95": accuracy.map50_95}
    for name, own in accuracy.classes.items():
        # MLflow allows few characters in a name, and two classes may differ only in the others.
        key = f"{prefix}_ap50/" + re.sub(r"[^\w -]", "_", name)[:LONGEST_NAME]
        values[f"{key}-{len(values)}" if key in values else key] = own.ap50
    return values


def _method(method: Method) -> Curves:
    """The step is the loss in percent, so the UI draws mAP against loss. Its table shows only the scalars."""
    scalars = {
        "map50_no_loss": method.independent[0].mean,
        "map50_highest_loss": method.independent[max(method.independent)].mean,
        "map50_bursts": method.bursts.mean,
        "map50_trace": method.trace.mean if method.trace else None,
        **method.model_dump(include={"frame_bytes", "edge_ms", "conceal_ms", "mean_gain"}),
    }
    return {
        "by_packet_loss/map50": [(percent, each.mean) for percent, each in method.independent.items()],
        **_as_curves(scalars),
    }


def _as_curves(scalars: Mapping[str, float | None]) -> Curves:
    return {name: [(0, value)] for name, value in scalars.items() if value is not None}


def _as_code(lines: Sequence[str]) -> str:
    """A note is Markdown, and a reason may quote a class name."""
    return "\n".join("    " + " ".join(line.split()) for line in lines)


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
