"""The gate stage: a verdict for each engine and for the split, and the report. It succeeds whatever the verdicts."""

from collections.abc import Sequence
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.evaluation.plots import write_plots
from edgeship.evaluation.report import write_report
from edgeship.evaluation.summary import write_summary
from edgeship.evaluation.verdicts import judge_change, judge_engine, judge_split
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.folders import whole_folder
from edgeship.formats.model import TRAINED, ModelSpec, TrainingLog
from edgeship.formats.scores import REPAIRS, SAMPLES, Comparison, Evaluation, Robustness, Score
from edgeship.settings import GateSettings


def gate(
    dataset: Path,
    model: Path,
    scores: Sequence[Path],
    robustness: Path,
    comparison: Path,
    settings: GateSettings,
    out: Path,
) -> None:
    """`scores` holds the trained model's score and each engine's."""
    data, spec, sweep = DatasetInfo.read(dataset), ModelSpec.read(model), Robustness.read(robustness)
    by_folder = {folder: Score.read(folder) for folder in scores}
    compared = Comparison.read(comparison)
    measurements: dict[Path, Score | Robustness | Comparison] = {**by_folder, robustness: sweep, comparison: compared}
    for folder, each in measurements.items():
        if (each.model_digest, each.data_digest) != (spec.model_digest, data.digest):
            raise EdgeshipError(f"{folder} was not measured with {model} on {dataset}. Run its stage again.")
    engines = {score.target: score for score in sorted(by_folder.values(), key=lambda score: score.target)}
    trained = engines.pop(TRAINED, None)
    if trained is None or trained.accuracy is None:
        raise EdgeshipError(
            trained.problem if trained else f"The gate needs a score of {model} itself. Evaluate it too."
        )
    verdicts = {
        target: judge_engine(score, trained.accuracy, settings.limits(target)) for target, score in engines.items()
    }
    usable = any(each.verdict != "fail" for each in verdicts.values())
    if not usable:  # Optional targets may fail, but a release needs at least one engine.
        verdicts = {target: each.model_copy(update={"blocks_release": True}) for target, each in verdicts.items()}
    verdicts["split"] = judge_split(sweep, settings)
    if compared.rival or compared.problem:
        verdicts["in-service"] = judge_change(compared, settings)
    evaluation = Evaluation(
        passed=usable and not any(each.blocks_release for each in verdicts.values()),
        generated_data=data.generated,
        verdicts=verdicts,
        model=trained,
        engines=engines,
        robustness=sweep,
        in_service=compared.rival,
    )
    samples = {score.target: folder / SAMPLES for folder, score in by_folder.items() if (folder / SAMPLES).is_file()}
    with whole_folder(out, dataset, model, robustness, comparison, *scores) as folder:
        evaluation.write(folder)
        write_summary(folder, evaluation)
        write_plots(folder, sweep, TrainingLog.read(model))
        write_report(folder, evaluation, data, spec, dict(sorted(samples.items())), robustness / REPAIRS)
