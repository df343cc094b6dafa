"""One command per stage. DVC runs these."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from edgeship.cli.common import Out, Overrides, Params, PlainHttp, group, quiet, settings_from
from edgeship.errors import EdgeshipError

app, split = group(), group()
Split = Annotated[Path | None, typer.Option("--split", help="A split folder, for the edge half.", metavar="DIR")]
PerTarget = Annotated[Path, typer.Argument(help="A folder that holds one folder per target.")]


def _per_target(folder: Path, targets: Iterable[str]) -> list[Path]:
    """By the settings, not by what is there: DVC leaves a removed target's folders on disk."""
    return [folder / target for target in targets]


def _check_before_tensorflow(dataset: Path, model: Path | None = None) -> None:
    """It takes seconds to start, and a mistyped folder should be reported at once."""
    from edgeship.formats.dataset import DatasetInfo
    from edgeship.formats.model import ModelSpec

    DatasetInfo.read(dataset)
    if model:
        ModelSpec.read(model)


@app.command()
def sample(out: Out) -> None:
    """Generate the sample's images and labels."""
    from edgeship.ingest.sample import generate_sample

    generate_sample(out)
    print(f"Wrote the generated sample to {out}.")


@app.command()
def ingest(data: str, out: Out, params: Params = None, overrides: Overrides = None) -> None:
    """Stage: check labels and write a dataset."""
    with quiet():
        from edgeship.ingest import stage

        stage.ingest(data, settings_from(params, overrides).ingest, out)


@app.command()
def train(dataset: Path, out: Out, params: Params = None, overrides: Overrides = None) -> None:
    """Stage: train a detector on a dataset."""
    settings = settings_from(params, overrides)
    _check_before_tensorflow(dataset)
    with quiet():
        from edgeship.training import stage

        stage.train(dataset, settings.train, out)


@split.command()
def fit(dataset: Path, model: Path, out: Out, params: Params = None, overrides: Overrides = None) -> None:
    """Stage: cut a model in two, and fit the concealer."""
    settings = settings_from(params, overrides)
    _check_before_tensorflow(dataset, model)
    with quiet():
        from edgeship.training import split_stage

        split_stage.split(dataset, model, settings.split, out)


@split.command()
def cuts(model: Path) -> None:
    """List where a model can be cut."""
    with quiet():
        from edgeship.graphs.cuts import cut_table
        from edgeship.graphs.frozen import load_model
        from edgeship.terminal import say_table

        say_table(cut_table(load_model(model)[1]))


@app.command()
def convert(
    dataset: Path,
    model: Path,
    target: Annotated[str, typer.Option(help="Such as openvino-int8.", metavar="NAME")],
    out: Out,
    halves: Split = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Stage: convert a model to one target's engine."""
    from edgeship.settings.loading import load_settings

    targets = load_settings(None, [f"targets={target}"]).targets | settings_from(params, overrides).targets
    if target not in targets:
        raise EdgeshipError(f"--target is {target!r}, but takes one name, such as openvino-int8.")
    _check_before_tensorflow(dataset, model)
    with quiet():
        from edgeship.conversion import stage

        stage.convert(dataset, model, halves, target, targets[target], out)


@app.command()
def evaluate(dataset: Path, engine: Path, out: Out, halves: Split = None) -> None:
    """Stage: score an engine or a model on the test split."""
    with quiet():
        from edgeship.evaluation.engine import evaluate

        evaluate(dataset, engine, halves, out)


@app.command()
def robustness(
    dataset: Path,
    halves: Annotated[Path, typer.Argument(metavar="SPLIT")],
    out: Out,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Stage: score split inference under packet loss."""
    settings = settings_from(params, overrides)
    with quiet():
        from edgeship.evaluation.robustness import robustness

        robustness(dataset, halves, settings.robustness, out)


@app.command()
def compare(dataset: Path, model: Path, out: Out, params: Params = None, overrides: Overrides = None) -> None:
    """Stage: score a model against the one in service."""
    settings = settings_from(params, overrides)
    with quiet():
        from edgeship.evaluation.compare import compare

        compare(dataset, model, settings.gate.in_service, settings.push, out)


@app.command()
def gate(
    dataset: Path,
    model: Path,
    scores: PerTarget,
    robustness: Path,
    comparison: Path,
    out: Out,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Stage: write the verdicts and the report."""
    settings = settings_from(params, overrides)
    with quiet():
        from edgeship.evaluation.gate import gate
        from edgeship.formats.model import TRAINED
        from edgeship.pipelines.run_folder import summarise

        gate(
            dataset,
            model,
            _per_target(scores, [TRAINED, *settings.targets]),
            robustness,
            comparison,
            settings.gate,
            out,
        )
        summarise(out)


@app.command()
def record(
    dataset: Path,
    model: Path,
    evaluation: Path,
    receipt: Annotated[Path | None, typer.Option(help="Write the MLflow run's id here.", metavar="FILE")] = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Stage: log a run to MLflow."""
    settings = settings_from(params, overrides)
    with quiet():
        from edgeship.experiments.record import record

        run_id = record(dataset, model, evaluation, settings)
    print(f"Recorded as the MLflow run {run_id}.")
    if receipt:
        receipt.write_text(f"{run_id}\n")


@app.command()
def release(
    model: Path,
    halves: Annotated[Path, typer.Argument(metavar="SPLIT")],
    engines: PerTarget,
    evaluation: Path,
    out: Out,
) -> None:
    """Stage: pack what passed the gate."""
    from edgeship.formats.scores import Evaluation
    from edgeship.registry.release import release

    release(model, halves, _per_target(engines, Evaluation.read(evaluation).engines), evaluation, out)


@app.command()
def push(
    release: Path,
    reference: Annotated[
        str | None, typer.Argument(metavar="REF", help="HOST/NAME:TAG. Default: push.reference.")
    ] = None,
    plain_http: PlainHttp = False,
    key: Annotated[Path | None, typer.Option(help="Sign with this private key.", metavar="FILE")] = None,
    if_set: Annotated[bool, typer.Option("--if-set", help="With no registry named, only tell MLflow.")] = False,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Stage: push a release to an OCI registry."""
    from edgeship.experiments.publish import publish

    settings = settings_from(params, overrides).push
    if reference:  # plain_http in the settings is meant for the registry that they name, not for another.
        settings = settings.model_copy(update={"reference": reference, "plain_http": False})
    if not settings.reference and not if_set:
        raise EdgeshipError("No registry is named. Give REF, such as registry.example.com/fleet/detector:v1.")
    given = {"plain_http": plain_http or settings.plain_http, "key": str(key) if key else settings.key}
    with quiet():
        publish(release, settings.model_copy(update=given))


@app.command()
def sign(release: Path, key: Annotated[Path, typer.Option(help="The private key.", metavar="FILE")]) -> None:
    """Sign a release in its folder."""
    from edgeship.registry.signing import sign_folder

    print(f"Signed {sign_folder(release, key)}.")
