"""The link's capacity over time: constant, or a recorded trace."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.text import read_text

MOST_MBPS = 1e6
FIRST_ROW = re.compile(r"(^|[,;\t])\s*[-+]?\.?\d[-+\d.e ]*($|[,;\t])")
TIME = re.compile(r"time|sec|^[st]$", re.IGNORECASE)
RATE = re.compile(r"bps|b/s|bit|byte|band|rate|throughput", re.IGNORECASE)
OTHER_UNIT = re.compile(r"\b([kg]?bps|[kg]bit\S*|\w*bytes?|[kg]b/s|(?-i:MB/s|MBps)|ms|millis\w*)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Bandwidth:
    """Each rate holds from its time to the next, and the last for as long as the one before. Then it starts again."""

    seconds: np.ndarray
    mbps: np.ndarray

    @classmethod
    def constant(cls, mbps: float) -> "Bandwidth":
        if not 0 <= mbps <= MOST_MBPS:
            raise EdgeshipError(f"--mbps is {mbps}, but must lie between 0 and a million.")
        return cls(np.zeros(1), np.array([mbps]))

    @classmethod
    def read(cls, path: Path) -> "Bandwidth":
        """Rows of `seconds, Mbit/s`, or of Mbit/s alone, one for each second. A header may name other columns too."""
        header, rows = _table(path)
        columns = _columns(path, header, len(rows[0][1]))
        table = np.array([[_number(cells, column) for column in columns] for _, cells in rows])
        seconds, mbps = table[:, 0] if len(columns) == 2 else np.arange(len(table)), table[:, -1]
        whole = np.array([len(cells) <= max(len(header), len(columns)) for _, cells in rows])
        right = (
            whole & np.isfinite(seconds) & (np.diff(seconds, prepend=-np.inf) > 0) & (mbps >= 0) & (mbps <= MOST_MBPS)
        )
        if not right.all():
            number, cells = rows[right.argmin()]
            raise EdgeshipError(
                f"{path} line {number}: found {', '.join(cells)!r:.40}, but every row must be `seconds, Mbit/s` "
                "with rising times, or every row Mbit/s alone, such as 2.5."
            )
        return cls(seconds - seconds[0], mbps)

    def frame_bytes(self, index: int, fps: float) -> int:
        """For the frame with this index, from 0."""
        period = 2 * self.seconds[-1] - self.seconds[-2] if len(self.seconds) > 1 else math.inf
        at = np.searchsorted(self.seconds, (index / fps + 1e-9) % period, "right") - 1
        return int(self.mbps[at] * 1e6 / 8 / fps)


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header's cells, if there is one, and the rows with their line numbers."""
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path).replace('"', "").splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(",;\t ") and not line.startswith("#")]
    first = next((at for at, (_, line) in enumerate(lines) if FIRST_ROW.search(line)), None)
    if first is None:
        raise EdgeshipError(f"{path} holds no bandwidth. Write rows of `seconds, Mbit/s`.")
    commas_are_decimal = first and lines[first - 1][1].lower() in ("mbps", "mbit/s")
    separator = None if commas_are_decimal else next((each for each in ";\t," if each in lines[first][1]), None)
    rows = [(number, [cell.strip() for cell in line.split(separator)]) for number, line in lines]
    return rows[first - 1][1] if first else [], rows[first:]


def _columns(path: Path, header: list[str], width: int) -> list[int]:
    """Of the time, if there is one, and of the rate."""
    times, rates = ([at for at, name in enumerate(header) if pattern.search(name)] for pattern in (TIME, RATE))
    named = [at for at in times if at not in rates][:1] + rates
    if unit := OTHER_UNIT.search(" ".join(header[at] for at in named).replace("_", " ")):
        raise EdgeshipError(f"{path} is in {unit[0]}, but a trace is in seconds and Mbit/s. Convert that column.")
    if len(rates) > 1 or (named and not rates and width < 2):
        raise EdgeshipError(f"{path} has the columns {', '.join(header):.80}, but needs exactly one of Mbit/s.")
    return named if rates and len(named) >= min(width, 2) else list(range(min(width, 2)))


def _number(cells: list[str], column: int) -> float:
    try:
        return float(cells[column].replace(",", "."))
    except (ValueError, IndexError):
        return math.nan
