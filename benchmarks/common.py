"""What the benchmarks share. Each is run from the checkout, as `python -m benchmarks.NAME`."""

import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from edgeship.cli.common import quiet
from edgeship.terminal import say


def show(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, for docs/figures.md."""
    for row in (header, ["---"] * len(header), *rows):
        say("| " + " | ".join(map(str, row)) + " |")
    say("")


@contextmanager
def workspace() -> Iterator[Path]:
    with quiet(), tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)


def side_by_side(
    work: Mapping[str, Callable[[object], object]], inputs: Sequence[object], rounds: int = 5
) -> dict[str, float]:
    """Median milliseconds per input. The contestants take turns, so that a slow spell of the machine hits all."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, run in work.items():
            run(inputs[0])
            for each in inputs:
                started = time.perf_counter()
                run(each)
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(own) for name, own in times.items()}


def scored_on(dataset: Path, classes: Sequence[str] | None, scratch: Path) -> Path:
    """A copy of a dataset whose test split has boxes of `classes` only, so that the means are over those."""
    if not classes:
        return dataset
    copy = shutil.copytree(dataset, scratch / "scored")
    coco = json.loads((copy / "annotations/test.json").read_text())
    kept = {category["id"] for category in coco["categories"] if category["name"] in classes}
    coco["annotations"] = [each for each in coco["annotations"] if each["category_id"] in kept]
    (copy / "annotations/test.json").write_text(json.dumps(coco))
    return copy
