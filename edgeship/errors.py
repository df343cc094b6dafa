"""The one exception that users see as a message, with no traceback."""

import importlib
from collections.abc import Sequence
from types import ModuleType

LISTED_PROBLEMS = 20


class EdgeshipError(Exception):
    """Says where, what was found, what was expected and what to do."""


def listing(heading: str, problems: Sequence[str]) -> EdgeshipError:
    lines = [heading, *(f"  {problem}" for problem in problems[:LISTED_PROBLEMS])]
    if len(problems) > LISTED_PROBLEMS:
        lines.append(f"  and {len(problems) - LISTED_PROBLEMS} more")
    return EdgeshipError("\n".join(lines))


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise EdgeshipError(
            f"{error.name} is not installed. Install edgeship with its extra: edgeship[{extra}]."
        ) from error
