"""What a reader of any label format returns, and what it has to tell."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgeship.errors import EdgeshipError, listing
from edgeship.ingest.names import readable


class Box(NamedTuple):
    name: str
    x0: float
    y0: float
    x1: float
    y1: float
    ignored: bool = False
    track_id: int | None = None


@dataclass(slots=True)
class LabelledImage:
    image: str
    """Relative to the data folder, unless the pixels were taken out of a video or a record."""
    label_file: str
    boxes: list[Box]
    declared_size: tuple[float, float] | None = None
    """Height and width, if the labels state them."""
    relative: bool = False
    """Corners are fractions of the image, not pixels."""
    split: str | None = None
    video: str | None = None
    frame: int | None = None
    fps: float | None = None
    source_name: str | None = None
    """For an image that was no file of its own."""

    @property
    def shown_name(self) -> str:
        return self.source_name or self.image


@dataclass
class Findings:
    """Collected over the whole input, so that the user hears of everything at once."""

    problems: list[str] = field(default_factory=list)
    notes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Per kind of repair or omission, how often each file needed it."""

    def note(self, kind: str, file: str, count: int = 1) -> None:
        self.notes[kind][file] += count

    def problem(self, file: str, error: object, line: int | None = None) -> None:
        self.problems.append(f"{file} line {line}: {error}" if line else f"{file}: {error}")

    @contextmanager
    def at(self, file: str, line: int | None = None) -> Iterator[None]:
        """An error inside becomes a problem of that place, and reading goes on."""
        try:
            yield
        except EdgeshipError as error:
            self.problem(file, error, line)
        except OSError as error:
            self.problem(file, f"cannot be read: {error.strerror}.")

    def sorted_notes(self) -> dict[str, dict[str, int]]:
        kinds = sorted(kind for kind, files in self.notes.items() if files)
        return {kind: {readable(file): count for file, count in sorted(self.notes[kind].items())} for kind in kinds}

    def raise_problems(self, data: Path | str) -> None:
        if self.problems:
            raise listing(f"{data} cannot be ingested, and nothing was written:", list(dict.fromkeys(self.problems)))


def number(text: object, what: str) -> float:
    """Also with a decimal comma."""
    try:
        if math.isfinite(value := float(str(text).replace(",", "."))):
            return value
    except ValueError:
        pass
    found = "missing" if text in (None, "") else f"{text!r:.60}"
    raise EdgeshipError(f"{what} is {found}, but must be a number such as 12 or 12.5.")


def whole_number(text: object, what: str) -> int:
    if not (value := number(text, what)).is_integer() or abs(value) > 2**53:
        raise EdgeshipError(f"{what} is {text!r:.60}, but must be a whole number.")
    return int(value)


def flag(text: object, what: str) -> bool:
    word = str(text or "").strip().lower()
    if word in ("1", "1.0", "true", "yes"):
        return True
    if word in ("", "0", "0.0", "false", "no", "unspecified"):
        return False
    raise EdgeshipError(f"{what} is {text!r:.60}, but must be 0 or 1.")


def class_name(text: object) -> str:
    if text is None or not (name := str(text).strip()):
        raise EdgeshipError("a box has no class. Give it one, or remove it.")
    return name
