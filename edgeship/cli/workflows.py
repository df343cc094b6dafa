"""Commands for the whole job."""

from pathlib import Path
from typing import Annotated

import typer

from edgeship.cli.common import Out, Overrides, Params, group, quiet, settings_from
from edgeship.errors import EdgeshipError

app, pipeline = group(), group("Compile or run the Kubeflow pipeline.")
Data = Annotated[Path | None, typer.Argument(help="A folder, a label file or a zip. Default: a generated sample.")]


def _check_apart(data: Path | None, out: Path) -> None:
    if data and not data.exists():
        raise EdgeshipError(f"{data} does not exist. Give a folder of images and labels, a label file or a zip.")
    if data and out.resolve() == data.resolve():
        raise EdgeshipError(f"--out is the data folder {data} itself. Choose another.")


@app.command()
def run(data: Data = None, out: Out = Path("out"), params: Params = None, overrides: Overrides = None) -> None:
    """Run every stage, from labels to a release."""
    settings = settings_from(params, overrides)
    _check_apart(data, out)
    from edgeship.pipelines.local import run_locally
    from edgeship.pipelines.run_folder import LOG, RunFolder

    with quiet(out / LOG):
        run_locally(data, settings, RunFolder(out))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    data: Annotated[
        Path | None, typer.Option(help="A folder, a label file or a zip. Default: a generated sample.")
    ] = None,
) -> None:
    """Make a DVC project, for `dvc repro`."""
    from edgeship.pipelines.dvc_project import init_project

    init_project(folder, data)


@app.command(hidden=True)
def link_package() -> None:
    """The first stage of a DVC project."""
    from edgeship.pipelines import dvc_project

    dvc_project.link_package()


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Open MLflow on the comparison of the runs."""
    import signal

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped too.
    with quiet():
        from edgeship.experiments.ui import show_ui

        show_ui(port, browser)


@pipeline.command("compile")
def compile_(
    out: Annotated[Path, typer.Option(help="The YAML file to write.", metavar="FILE")],
    data: Data = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Write the pipeline's spec, with these settings as its defaults."""
    settings = settings_from(params, overrides)
    from edgeship.pipelines.kubeflow import compile_pipeline

    compile_pipeline(data, settings, out)
    print(f"Wrote {out}.")


@pipeline.command("run")
def run_pipeline(data: Data = None, out: Out = Path("out"), params: Params = None, overrides: Overrides = None) -> None:
    """Run the pipeline here, in KFP's local runner."""
    settings = settings_from(params, overrides)
    _check_apart(data, out)
    from edgeship.pipelines.run_folder import LOG, RunFolder

    with quiet(out / LOG):
        from edgeship.pipelines.kubeflow_local import run_with_kfp

        run_with_kfp(data, settings, RunFolder(out))
