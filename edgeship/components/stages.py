"""One KFP component per stage. KFP copies each body into its task, so the imports stand inside.

Settings arrive as JSON text, since KFP turns a dict's integers into floats.
"""

import os

from kfp import dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from edgeship import __version__

IMAGE = os.environ.get("EDGESHIP_IMAGE") or f"edgeship:{__version__}"
component = dsl.component(base_image=IMAGE, install_kfp_package=False)


@component
def ingest(
    dataset: Output[Dataset], report: Output[HTML], data: str = "", settings: str = "{}", digest: str = ""
) -> None:
    """Reads and checks labels, and writes a dataset.

    Args:
        data: An object-store URI, or a path that the task can see. Empty for the generated sample.
        settings: The section `ingest`, as JSON.
        digest: Not read. KFP's cache cannot see data or code, so change this when they change.
    """
    import shutil
    import tempfile
    from pathlib import Path

    from edgeship.formats.pages import REPORT
    from edgeship.ingest.sample import generate_sample
    from edgeship.ingest.stage import ingest
    from edgeship.settings import IngestSettings

    with tempfile.TemporaryDirectory() as scratch:
        if not data:
            generate_sample(Path(data := f"{scratch}/sample"))
        ingest(data, IngestSettings.model_validate_json(settings), Path(dataset.path))
    shutil.copyfile(Path(dataset.path, REPORT), report.path)


@component
def train(dataset: Input[Dataset], model: Output[Model], settings: str = "{}", digest: str = "") -> None:
    """Trains a detector.

    Args:
        dataset: From `ingest`.
        settings: The section `train`, as JSON.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.settings import TrainSettings
    from edgeship.training.stage import train

    train(Path(dataset.path), TrainSettings.model_validate_json(settings), Path(model.path))


@component
def split(
    dataset: Input[Dataset], model: Input[Model], halves: Output[Model], settings: str = "{}", digest: str = ""
) -> None:
    """Cuts the model in two, and fits the concealer.

    Args:
        dataset: From `ingest`.
        model: From `train`.
        settings: The section `split`, as JSON.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.settings import SplitSettings
    from edgeship.training.split_stage import split

    split(Path(dataset.path), Path(model.path), SplitSettings.model_validate_json(settings), Path(halves.path))


@component
def convert(
    dataset: Input[Dataset],
    model: Input[Model],
    target: str,
    engine: Output[Model],
    halves: Input[Model] = None,
    settings: str = "{}",
    digest: str = "",
) -> None:
    """Makes one target's engine.

    Args:
        dataset: From `ingest`, for calibration.
        model: From `train`.
        target: Such as openvino-int8.
        halves: From `split`, if the engine is to hold the edge half too.
        settings: The target's entry in the section `targets`, as JSON.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.conversion.stage import convert
    from edgeship.settings import TargetSettings

    own = TargetSettings.model_validate_json(settings)
    convert(Path(dataset.path), Path(model.path), Path(halves.path) if halves else None, target, own, Path(engine.path))


@component
def evaluate(
    dataset: Input[Dataset],
    engine: Input[Model],
    score: Output[Artifact],
    metrics: Output[Metrics],
    halves: Input[Model] = None,
    digest: str = "",
) -> None:
    """Scores an engine, or the trained model, on the test split.

    Args:
        dataset: From `ingest`.
        engine: From `convert` or `train`.
        halves: From `split`, to score the engine's edge half too.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.evaluation.engine import evaluate
    from edgeship.formats.scores import Score

    evaluate(Path(dataset.path), Path(engine.path), Path(halves.path) if halves else None, Path(score.path))
    measured = Score.read(Path(score.path))
    figures = measured.model_dump(include={"milliseconds", "megabytes"}, exclude_none=True)
    if measured.accuracy:
        figures |= measured.accuracy.model_dump(include={"map50", "map50_95"})
    for name, value in figures.items():
        metrics.log_metric(name, value)


@component
def robustness(
    dataset: Input[Dataset],
    halves: Input[Model],
    sweep: Output[Artifact],
    metrics: Output[Metrics],
    settings: str = "{}",
    digest: str = "",
) -> None:
    """Scores split inference under packet loss.

    Args:
        dataset: From `ingest`.
        halves: From `split`.
        settings: The section `robustness`, as JSON.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.evaluation.robustness import robustness
    from edgeship.formats.scores import OURS, Robustness
    from edgeship.settings import RobustnessSettings

    robustness(
        Path(dataset.path), Path(halves.path), RobustnessSettings.model_validate_json(settings), Path(sweep.path)
    )
    for percent, spread in Robustness.read(Path(sweep.path)).methods[OURS].independent.items():
        metrics.log_metric(f"map50_at_{percent}_percent_loss", spread.mean)


@component
def compare(
    dataset: Input[Dataset], model: Input[Model], comparison: Output[Artifact], gate: str = "{}", push: str = "{}"
) -> None:
    """Scores the model against the one in service. Turn its caching off: that one changes unseen.

    Args:
        dataset: From `ingest`.
        model: From `train`.
        gate: The section `gate`, as JSON, for its `in_service`.
        push: The section `push`, as JSON, for the registry.
    """
    from pathlib import Path

    from edgeship.evaluation.compare import compare
    from edgeship.settings import GateSettings, PushSettings

    in_service, registry = GateSettings.model_validate_json(gate).in_service, PushSettings.model_validate_json(push)
    compare(Path(dataset.path), Path(model.path), in_service, registry, Path(comparison.path))


@component
def gather(folders: Input[list[Artifact]], gathered: Output[Artifact], earlier: Input[Artifact] = None) -> None:
    """Joins the targets' engines, or their scores, into one folder.

    Args:
        folders: From `convert` or from `evaluate`, collected over a loop.
        earlier: From another `gather`, for the targets of another loop.
    """
    import shutil
    from pathlib import Path

    sources = [*(Path(each.path) for each in folders), *(Path(earlier.path).iterdir() if earlier else ())]
    for number, source in enumerate(sources):
        shutil.copytree(source, Path(gathered.path, str(number)), dirs_exist_ok=True)


@component
def gate(
    dataset: Input[Dataset],
    model: Input[Model],
    model_score: Input[Artifact],
    scores: Input[Artifact],
    sweep: Input[Artifact],
    comparison: Input[Artifact],
    evaluation: Output[Artifact],
    report: Output[HTML],
    settings: str = "{}",
    digest: str = "",
) -> None:
    """Writes the verdicts and the report. It succeeds whatever they are.

    Args:
        dataset: From `ingest`.
        model: From `train`.
        model_score: From `evaluate` on that model.
        scores: From `gather` on the engines' scores.
        sweep: From `robustness`.
        comparison: From `compare`.
        settings: The section `gate`, as JSON.
        digest: Not read. Change it to pass over KFP's cache.
    """
    import shutil
    from pathlib import Path

    from edgeship.evaluation.gate import gate
    from edgeship.formats.pages import REPORT
    from edgeship.settings import GateSettings

    folders, limits = [Path(model_score.path), *Path(scores.path).iterdir()], GateSettings.model_validate_json(settings)
    gate(
        Path(dataset.path),
        Path(model.path),
        folders,
        Path(sweep.path),
        Path(comparison.path),
        limits,
        Path(evaluation.path),
    )
    shutil.copyfile(Path(evaluation.path, REPORT), report.path)


@component
def record(
    dataset: Input[Dataset], model: Input[Model], evaluation: Input[Artifact], settings: str = "{}", job: str = ""
) -> str:
    """Logs the run to MLflow, and returns its id there.

    Args:
        dataset: From `ingest`.
        model: From `train`.
        evaluation: From `gate`.
        settings: All settings, as JSON.
        job: The pipeline run's id. A retry with the same one completes the earlier attempt's runs.
    """
    from pathlib import Path

    from edgeship.experiments.record import record
    from edgeship.settings import Settings

    return record(
        Path(dataset.path), Path(model.path), Path(evaluation.path), Settings.model_validate_json(settings), job
    )


@component
def release(
    model: Input[Model],
    halves: Input[Model],
    engines: Input[Artifact],
    evaluation: Input[Artifact],
    layout: Output[Artifact],
    digest: str = "",
) -> None:
    """Packs what passed into an OCI image layout. Fails if the gate did.

    Args:
        model: From `train`.
        halves: From `split`.
        engines: From `gather` on the engines.
        evaluation: From `gate`.
        digest: Not read. Change it to pass over KFP's cache.
    """
    from pathlib import Path

    from edgeship.registry.release import release

    folders = list(Path(engines.path).iterdir())
    release(Path(model.path), Path(halves.path), folders, Path(evaluation.path), Path(layout.path))


@component
def push(layout: Input[Artifact], settings: str = "{}", run: str = "", inputs_digest: str = "") -> None:
    """Registers the release in MLflow, and pushes it if the settings name a registry.

    Args:
        layout: From `release`.
        settings: The section `push`, as JSON.
        run: The MLflow run from `record`, to be marked as shipped.
        inputs_digest: That mark, by which a recurring run knows that it has nothing to do.
    """
    from pathlib import Path

    from edgeship.experiments.publish import publish
    from edgeship.experiments.shipped import mark_shipped
    from edgeship.settings import PushSettings

    publish(Path(layout.path), PushSettings.model_validate_json(settings))
    if run:
        mark_shipped(run, inputs_digest)


ALL = (ingest, train, split, convert, evaluate, robustness, compare, gather, gate, record, release, push)
