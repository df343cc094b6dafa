"""Options and set-up that several commands share."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeship.errors import EdgeshipError

if TYPE_CHECKING:
    from edgeship.settings import Settings

PARAMS = Path("params.yaml")
Out = Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")]
Params = Annotated[Path | None, typer.Option(help="The settings. Default: params.yaml, if it is here.", metavar="FILE")]
PlainHttp = Annotated[bool, typer.Option("--plain-http", help="Talk to the registry without TLS.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="Change one setting.", metavar="KEY=VALUE")]


def group(about: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=about, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def end_on_sigterm() -> None:
    """As on Ctrl-C, so that a service that is stopped leaves whole files."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def settings_from(params: Path | None, overrides: list[str] | None) -> "Settings":
    from edgeship.settings.loading import load_settings

    return load_settings(params or (PARAMS if PARAMS.is_file() else None), overrides or ())


@contextmanager
def quiet(log: Path | None = None) -> Iterator[None]:
    """Sends the libraries' output to `log`, or else to a file that is kept only if something unforeseen fails."""
    from edgeship.terminal import library_output_to

    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") if log else tempfile.NamedTemporaryFile(prefix="edgeship-", suffix=".log", delete=False) as file
    ):
        keep = bool(log)
        try:
            with library_output_to(file):
                yield
        except Exception as error:
            keep |= not isinstance(error, EdgeshipError | OSError | ModuleNotFoundError)
            error.add_note(f"The libraries' output is in {file.name}.")
            raise
        finally:
            if not keep:
                Path(file.name).unlink()
