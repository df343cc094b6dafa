"""One KFP component per stage. KFP copies each body into its task, so the imports stand inside.

Settings arrive as JSON text, since KFP turns a dict's integers into floats. `digest` is not read: it
covers the code and the files that KFP's cache cannot see.
"""

import os

from kfp import dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from edgeship import __version__

IMAGE = os.environ.get("EDGESHIP_IMAGE", f"edgeship:{__version__}")
component = dsl.component(base_image=IMAGE, install_kfp_package=False)


@component
def ingest(data: str, settings: str, digest: str, dataset: Output[Dataset]) -> None:
    """Reads and checks a folder of labels. With no `data`, it generates the sample."""
    import tempfile
    from pathlib import Path

    from edgeship.ingest.sample import generate_sample
    from edgeship.ingest.stage import ingest
    from edgeship.settings import IngestSettings

    with tempfile.TemporaryDirectory() as scratch:
        if not data:
            generate_sample(Path(data := f"{scratch}/sample"))
        ingest(Path(data), IngestSettings.model_validate_json(settings), Path(dataset.path))


@component
def train(dataset: Input[Dataset], settings: str, digest: str, model: Output[Model]) -> None:
    """Trains a detector."""
    from pathlib import Path

    from edgeship.settings import TrainSettings
    from edgeship.training.stage import train

    train(Path(dataset.path), TrainSettings.model_validate_json(settings), Path(model.path))


@component
def split(dataset: Input[Dataset], model: Input[Model], settings: str, digest: str, halves: Output[Model]) -> None:
    """Cuts the model in two, and fits the concealer."""
    from pathlib import Path

    from edgeship.settings import SplitSettings
    from edgeship.training.split_stage import split

    split(Path(dataset.path), Path(model.path), SplitSettings.model_validate_json(settings), Path(halves.path))


@component
def convert(
    dataset: Input[Dataset],
    model: Input[Model],
    halves: Input[Model],
    target: str,
    settings: str,
    digest: str,
    engine: Output[Model],
) -> None:
    """Makes one target's engine."""
    from pathlib import Path

    from edgeship.conversion.stage import convert
    from edgeship.settings import TargetSettings

    own = TargetSettings.model_validate_json(settings)
    convert(Path(dataset.path), Path(model.path), Path(halves.path), target, own, Path(engine.path))


@component
def evaluate(
    dataset: Input[Dataset],
    engine: Input[Model],
    halves: Input[Model],
    digest: str,
    score: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    """Scores an engine, or the trained model, on the test split."""
    from pathlib import Path

    from edgeship.evaluation.engine import evaluate
    from edgeship.formats.scores import Score

    evaluate(Path(dataset.path), Path(engine.path), Path(halves.path), Path(score.path))
    if accuracy := Score.read(Path(score.path)).accuracy:
        metrics.log_metric("map50", accuracy.map50)
        metrics.log_metric("map50_95", accuracy.map50_95)


@component
def robustness(
    dataset: Input[Dataset], halves: Input[Model], settings: str, digest: str, sweep: Output[Artifact]
) -> None:
    """Scores split inference under packet loss."""
    from pathlib import Path

    from edgeship.evaluation.robustness import robustness
    from edgeship.settings import RobustnessSettings

    robustness(
        Path(dataset.path), Path(halves.path), RobustnessSettings.model_validate_json(settings), Path(sweep.path)
    )


@component
def gate(
    dataset: Input[Dataset],
    model: Input[Model],
    model_score: Input[Artifact],
    scores: Input[list[Artifact]],
    sweep: Input[Artifact],
    settings: str,
    digest: str,
    evaluation: Output[Artifact],
    report: Output[HTML],
) -> None:
    """Writes the verdicts and the report."""
    import shutil
    from pathlib import Path

    from edgeship.evaluation.gate import gate
    from edgeship.formats.pages import REPORT
    from edgeship.settings import GateSettings

    folders, limits = [Path(score.path) for score in (model_score, *scores)], GateSettings.model_validate_json(settings)
    gate(Path(dataset.path), Path(model.path), folders, Path(sweep.path), limits, Path(evaluation.path))
    shutil.copyfile(Path(evaluation.path, REPORT), report.path)


@component
def record(dataset: Input[Dataset], model: Input[Model], evaluation: Input[Artifact], settings: str) -> str:
    """Logs the run to MLflow, and returns its id there."""
    from pathlib import Path

    from edgeship.experiments.record import record
    from edgeship.settings import Settings

    return record(Path(dataset.path), Path(model.path), Path(evaluation.path), Settings.model_validate_json(settings))


@component
def release(
    model: Input[Model],
    halves: Input[Model],
    engines: Input[list[Model]],
    evaluation: Input[Artifact],
    digest: str,
    layout: Output[Artifact],
) -> None:
    """Packs what passed into an OCI image layout. Fails if the gate did."""
    from pathlib import Path

    from edgeship.registry.release import release

    release(
        Path(model.path),
        Path(halves.path),
        [Path(each.path) for each in engines],
        Path(evaluation.path),
        Path(layout.path),
    )


@component
def push(layout: Input[Artifact], settings: str) -> None:
    """Pushes the release, if the settings name a registry."""
    from pathlib import Path

    from edgeship.registry.push import push
    from edgeship.settings import PushSettings

    push(Path(layout.path), PushSettings.model_validate_json(settings))
