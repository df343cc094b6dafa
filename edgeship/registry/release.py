"""The release stage: what passed the gate, as an OCI image layout."""

from collections.abc import Sequence
from pathlib import Path

from edgeship.errors import EdgeshipError, listing
from edgeship.formats.folders import folder_digest, whole_folder
from edgeship.formats.model import WEIGHTS, ModelSpec, TrainingLog
from edgeship.formats.scores import Evaluation, Score
from edgeship.registry.choice import HARDWARE
from edgeship.registry.layout import Layout
from edgeship.registry.oci import DATA_DIGEST, MODEL_DIGEST, VERDICT
from edgeship.terminal import say


def release(model: Path, split: Path, engines: Sequence[Path], evaluation: Path, out: Path) -> None:
    judged = Evaluation.read(evaluation)
    if not judged.passed:
        raise listing("The gate failed, so nothing was released:", judged.objections)
    by_target = {ModelSpec.read(engine).target: engine for engine in engines}
    shipped = {target: score for target, score in judged.engines.items() if judged.verdicts[target].verdict != "fail"}
    if missing := shipped.keys() - by_target.keys():
        raise EdgeshipError(f"{evaluation} judged {', '.join(sorted(missing))}, but no such engine was given.")
    scored = {model: judged.model.files_digest, split: judged.robustness.files_digest}
    for folder, digest in (
        scored | {by_target[target]: score.files_digest for target, score in shipped.items()}
    ).items():
        if folder_digest(folder) != digest:
            raise EdgeshipError(f"{folder} has changed since it was scored. Evaluate it and run the gate again.")
    with whole_folder(out, model, split, evaluation, *engines) as folder:
        layout = Layout(folder)
        parts = [
            layout.add_part(target, by_target[target], _annotations(score, judged.verdicts[target].verdict))
            for target, score in shipped.items()
        ]
        parts.append(layout.add_part("split", split, {}))
        if (model / WEIGHTS).is_file():
            parts.append(
                layout.add_part(
                    "model", model, {}, [model / name for name in (ModelSpec.FILE, TrainingLog.FILE, WEIGHTS)]
                )
            )
        lineage = {MODEL_DIGEST: judged.model.model_digest, DATA_DIGEST: judged.model.data_digest}
        digest = layout.finish(parts, {VERDICT: "pass", **lineage})
    say(f"Released {', '.join(shipped)} and the split as {digest[:19]}.")


def _annotations(score: Score, verdict: str) -> dict[str, str]:
    """No timings, so that the same engines give the same digest."""
    runtime, _, precision = score.target.partition("-")
    measured = {"map50": score.accuracy.map50, "map50-95": score.accuracy.map50_95} if score.accuracy else {}
    facts = {"hardware": HARDWARE[runtime], "runtime": runtime, "precision": precision}
    facts |= {"runtime-version": score.conversion.runtime_version} if score.conversion else {}
    facts |= {name: f"{value:.4f}" for name, value in measured.items()}
    lineage = {MODEL_DIGEST: score.model_digest, DATA_DIGEST: score.data_digest}
    return {VERDICT: verdict, **lineage, **{f"io.edgeship.{name}": value for name, value in facts.items()}}
