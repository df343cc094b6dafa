"""The `edgeship` command. Each command imports what it needs when it runs, so that the others start at once."""

import sys
from typing import Annotated

import typer

from edgeship import __version__
from edgeship.cli import devices, offload, stages, video, workflows
from edgeship.cli.common import group
from edgeship.errors import EdgeshipError

app = group("From a folder of labels to proven object detectors on a fleet of edge devices.")
for commands in (workflows.app, devices.app, video.app, offload.app, stages.app):
    app.add_typer(commands)
app.add_typer(workflows.pipeline, name="pipeline")
app.add_typer(devices.split, name="split")
devices.split.add_typer(stages.split)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"edgeship {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="edgeship")
    except EdgeshipError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: this command needs {error.name}. Install edgeship with its extra: edgeship[pipeline].")
