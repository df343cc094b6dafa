"""MOTChallenge's rows: frame, id, left, top, width, height, score, and more. Frames and corners count from 1."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.text import read_text

LARGEST_FILE_MEGABYTES = 1024
MOST_FRAMES = 100_000_000
COLUMNS = 7


def split_rows(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    """Numbered lines as cells, without comments and without whatever stands above the first row."""
    started = False
    for number, line in lines:
        cells = re.split(r"\s*;\s*" if ";" in line else r"\s*,\s*|\s+", line.strip().replace('"', ""))
        started |= cells[0][:1].isdigit()
        if started and any(cells) and not cells[0].startswith("#"):
            yield number, cells


def read_mot(path: Path) -> dict[int, np.ndarray]:
    """By frame, in order, rows of: id, x0, y0, x1, y1, score. Corners count from 0."""
    rows = []
    for number, cells in split_rows(enumerate(read_text(path, LARGEST_FILE_MEGABYTES).splitlines(), 1)):
        try:
            row = [float(cell.replace(",", ".")) for cell in cells[:COLUMNS]]
        except ValueError:
            row = []
        if len(row) < COLUMNS or not abs(sum(row)) < 1e12 or not row[0].is_integer() or not 0 <= row[0] <= MOST_FRAMES:
            raise EdgeshipError(f"{path} line {number}: a row must begin `frame, id, left, top, width, height, score`.")
        rows.append(row)
    table = np.reshape(sorted(rows, key=lambda row: row[0]), (-1, COLUMNS))
    corners = np.stack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]]) - 1
    frames, starts = np.unique(table[:, 0].astype(int), return_index=True)
    boxes = np.column_stack([table[:, 1], corners.min(axis=0), corners.max(axis=0), table[:, 6]])
    return dict(zip(frames.tolist(), np.split(boxes, starts[1:]), strict=False))


def mot_rows(frame: int, ids: np.ndarray, xyxy: np.ndarray, scores: np.ndarray) -> str:
    return "".join(
        f"{frame},{id_},{x0 + 1:.2f},{y0 + 1:.2f},{x1 - x0:.2f},{y1 - y0:.2f},{score:.3f},-1,-1,-1\n"
        for id_, (x0, y0, x1, y1), score in zip(ids.tolist(), xyxy.tolist(), scores.tolist(), strict=True)
    )
