"""The link's capacity over time: constant, or a recorded trace."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.text import read_text

MOST_MBPS = 1e6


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
        """Rows of `seconds, Mbit/s`, or of Mbit/s alone, one for each second."""
        rows: list[list[float]] = []
        lines = read_text(path).splitlines()
        numeric = [(number, line) for number, line in enumerate(lines, 1) if re.match(r'[\s",;]*[-+]?\.?\d', line)]
        commas_separate = not any(re.search(r"\d\s*[;\t ]\s*\.?\d", line.replace('"', "")) for _, line in numeric)
        for number, line in enumerate(lines, 1):
            if numeric and number >= numeric[0][0] and line.strip(' \t,;"') and not line.lstrip().startswith("#"):
                rows.append(row := _numbers(line.replace(",", " " if commas_separate else ".")))
                later = len(rows) == 1 or (len(row) == len(rows[0]) and (len(row) == 1 or row[0] > rows[-2][0]))
                if len(row) not in (1, 2) or not later or not 0 <= row[-1] <= MOST_MBPS or not math.isfinite(row[0]):
                    raise EdgeshipError(
                        f"{path} line {number}: found {line.strip()!r:.40}, but every row must be `seconds, Mbit/s` "
                        "with rising times, or every row Mbit/s alone, such as 2.5."
                    )
        if not rows:
            raise EdgeshipError(f"{path} holds no bandwidth. Write rows of `seconds, Mbit/s`.")
        table = np.array(rows)
        return cls(table[:, 0] - table[0, 0] if table.shape[1] == 2 else np.arange(len(table)), table[:, -1])

    def frame_bytes(self, index: int, fps: float) -> int:
        """For the frame with this index, from 0."""
        period = 2 * self.seconds[-1] - self.seconds[-2] if len(self.seconds) > 1 else math.inf
        at = np.searchsorted(self.seconds, (index / fps + 1e-9) % period, "right") - 1
        return int(self.mbps[at] * 1e6 / 8 / fps)


def _numbers(line: str) -> list[float]:
    try:
        return [float(cell) for cell in re.findall(r'[^\s;"]+', line)]
    except ValueError:
        return []
