"""What a reader of any label format returns."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgeship.errors import listing


class Box(NamedTuple):
    name: str | None
    """None for a region that is ignored for every class."""
    xyxy: tuple[float, float, float, float]
    ignored: bool = False


@dataclass(slots=True)
class LabelledImage:
    image: Path
    label_file: str
    """For messages."""
    boxes: list[Box]
    declared_size: tuple[int, int] | None = None
    """Height and width, if the labels state them."""
    split: str | None = None


@dataclass
class Findings:
    """Collected over the whole input, so that the user hears of everything at once."""

    problems: list[str] = field(default_factory=list)
    repairs: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def repaired(self, kind: str, file: str) -> None:
        self.repairs[kind].append(file)

    def raise_problems(self, data: Path) -> None:
        if self.problems:
            raise listing(f"{data} cannot be ingested, and nothing was written:", sorted(self.problems))
