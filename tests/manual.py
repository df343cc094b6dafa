"""The examples in the README and in docs/."""

import re
import shlex
import textwrap

from tests.support import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(text) for language, text in found if language in languages]


def commands(page):
    """The arguments of each `edgeship` command, in order."""
    lines = (line.removeprefix("$ ") for block in blocks(page, "sh", "console") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("edgeship ")]
