"""What the user is told about a dataset: a summary in the terminal, and report.html."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from edgeship.formats.dataset import DatasetInfo, Example, spread
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.pages import REPORT, write_page
from edgeship.runtime.drawing import draw_boxes
from edgeship.runtime.framing import resize
from edgeship.terminal import say

SIDE_BINS = (8, 16, 32, 64, 128, 256)
SAMPLES_PER_SPLIT, SAMPLE_SIDE = 3, 640
NAMED_IN_SUMMARY = 5


def write_report(folder: Path, info: DatasetInfo, splits: Mapping[str, Sequence[Example]]) -> dict[str, list[str]]:
    """Returns the classes that each split lacks."""
    counts, sizes = {}, np.zeros((len(info.classes), len(SIDE_BINS) + 1), int)
    for split, examples in splits.items():
        counted = ~np.concatenate([np.empty(0, bool), *(each.ignored for each in examples)])
        class_ids = np.concatenate([np.empty(0, int), *(each.class_ids for each in examples)])[counted]
        xyxy = np.concatenate([np.empty((0, 4)), *(each.xyxy for each in examples)])[counted]
        counts[split] = np.bincount(class_ids, minlength=len(info.classes)).tolist()
        np.add.at(sizes, (class_ids, np.digitize(np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)), SIDE_BINS)), 1)
    missing = {
        split: [name for name, count in zip(info.classes, own, strict=True) if not count]
        for split, own in counts.items()
        if not all(own)
    }
    samples = [
        (split, example.source_name, _picture(example, (*info.classes, *info.ignored_classes)))
        for split, examples in splits.items()
        for example in spread([each for each in examples if len(each.xyxy)], SAMPLES_PER_SPLIT)
    ]
    write_page(
        folder,
        "edgeship.ingest",
        info=info,
        counts=counts,
        bins=SIDE_BINS,
        sizes=sizes.tolist(),
        missing=missing,
        samples=samples,
    )
    return missing


def _picture(example: Example, names: Sequence[str]) -> bytes:
    scale = SAMPLE_SIDE / max(example.size)
    height, width = (max(1, round(side * scale)) for side in example.size)
    captions = [
        names[at] + " (ignored)" * bool(off) for at, off in zip(example.class_ids, example.ignored, strict=True)
    ]
    picture = draw_boxes(
        resize(read_rgb(example.path), (height, width)), example.xyxy * scale, captions, example.class_ids
    )
    return encode_jpeg(picture, 80)


def summarise(info: DatasetInfo, missing: Mapping[str, list[str]], out: Path) -> None:
    counts = ", ".join(f"{count} {split}" for split, count in info.images.items())
    say(f"Ingested {'generated ' if info.generated else ''}images: {counts}. Classes: {_some(info.classes, 20)}.")
    for kind, files in info.notes.items():
        say(f"  {sum(files.values())} {kind}: {_some(list(files))}")
    for split, classes in missing.items():
        say(
            f"  The {split} split has no boxes"
            + (f" of {_some(classes)}." if len(classes) < len(info.classes) else ".")
        )
    say(f"Data report: {out / REPORT}")


def _some(names: Sequence[str], most: int = NAMED_IN_SUMMARY) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
