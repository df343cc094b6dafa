"""Commands for the whole job."""

from pathlib import Path
from typing import Annotated

import typer

from edgeship.cli.common import Out, Overrides, Params, end_on_sigterm, group, quiet, settings_from
from edgeship.errors import EdgeshipError

app, pipeline = group(), group("Compile, run or submit the Kubeflow pipeline.")
DATA_HELP = "A folder, a label file, a zip or an s3:// URI. Default: a generated sample."
Data = Annotated[str | None, typer.Argument(help=DATA_HELP)]


def _check_apart(data: str | None, out: Path) -> None:
    if data and "://" not in data and not Path(data).exists():
        raise EdgeshipError(f"{data} does not exist. Give a folder of images and labels, a label file or a zip.")
    if data and out.resolve() == Path(data).resolve():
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
    data: Annotated[str | None, typer.Option(help=DATA_HELP, metavar="DATA")] = None,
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
    end_on_sigterm()  # So that the server is stopped too.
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
def run_pipeline(
    data: Data = None,
    out: Out = Path("out"),
    if_changed: Annotated[
        bool, typer.Option("--if-changed", help="Do nothing if these inputs have been shipped.")
    ] = False,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Run the pipeline here, in KFP's local runner."""
    settings = settings_from(params, overrides)
    _check_apart(data, out)
    from edgeship.pipelines.run_folder import LOG, RunFolder

    with quiet(out / LOG):
        from edgeship.pipelines.kubeflow_local import run_with_kfp

        run_with_kfp(data, settings, RunFolder(out), if_changed)


@pipeline.command()
def submit(
    host: Annotated[str, typer.Option(help="Kubeflow Pipelines' address.", metavar="URL")],
    data: Annotated[str | None, typer.Argument(help="An object-store URI. Default: a generated sample.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run, and fail if it does.")] = False,
    cron: Annotated[str | None, typer.Option(help="Make a recurring run, such as '0 2 * * *'.", metavar="WHEN")] = None,
    namespace: Annotated[str | None, typer.Option(help="Yours, on a cluster with several users.")] = None,
    experiment: Annotated[str, typer.Option(help="Kubeflow's experiment.")] = "edgeship",
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Run the pipeline on a cluster."""
    settings = settings_from(params, overrides)
    with quiet():
        from edgeship.pipelines.kubeflow_submit import submit

        submit(data, settings, host.rstrip("/"), namespace, experiment, cron, wait)


@pipeline.command()
def components(out: Out, params: Params = None, overrides: Overrides = None) -> None:
    """Write each component's YAML, for a pipeline of your own."""
    settings = settings_from(params, overrides)
    from edgeship.pipelines.kubeflow import compile_components

    compile_components(settings, out)
    print(f"Wrote {out}.")
