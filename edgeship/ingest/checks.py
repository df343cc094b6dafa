"""The one path on which every format's boxes are checked against their images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import NO_TRACK
from edgeship.ingest.classes import Classes
from edgeship.ingest.files import DataFiles
from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.ingest.pixels import LARGEST_IMAGE_FILE, TURNED, Stored, store_image
from edgeship.settings import IngestSettings

THREADS = 4
SMALL_IMAGE_BYTES = 8000
"""Images this small are decoded sooner than threads can take turns."""
IMAGES_PER_TASK = 32
SAME_BOX_PIXELS = 1.5
SAME_ASPECT = 0.02


@dataclass(slots=True)
class Checked:
    labelled: LabelledImage
    stored: Stored
    rows: np.ndarray
    """Per box: x0, y0, x1, y1, class id, ignored, track id."""


def check_images(
    images: Sequence[LabelledImage],
    classes: Classes,
    settings: IngestSettings,
    files: DataFiles,
    folder: Path,
    findings: Findings,
) -> list[Checked]:
    """Stores the images in `folder`. Leaves out those that have a problem."""
    pairs, scales = [], []
    for image, stored in zip(images, _store_all(images, files, folder), strict=True):
        if isinstance(stored, str):
            findings.problem(image.shown_name, stored)
            continue
        if stored.change:
            findings.note(stored.change, image.shown_name)
        try:
            scales.append(_scale(image, stored, settings, findings))
            pairs.append((image, stored))
        except EdgeshipError as error:
            findings.problem(image.label_file, error)
    rows = _repaired_rows(pairs, np.reshape(scales, (-1, 2)), classes, findings)
    return _once_each([Checked(*pair, own) for pair, own in zip(pairs, rows, strict=False)], findings)


def _store_all(images: Sequence[LabelledImage], files: DataFiles, folder: Path) -> list[Stored | str]:
    def store(image: LabelledImage) -> Stored | str:
        try:
            return store_image(files.read(image.image, LARGEST_IMAGE_FILE), destination)
        except EdgeshipError as error:
            return str(error)

    destination = str(folder)
    sample = [Path(files.path(image.image)).stat().st_size for image in images[:: len(images) // 20 + 1]]
    tasks = (images[start : start + IMAGES_PER_TASK] for start in range(0, len(images), IMAGES_PER_TASK))
    with ThreadPoolExecutor(THREADS if np.mean(sample) > SMALL_IMAGE_BYTES else 1) as pool:
        return list(chain.from_iterable(pool.map(lambda task: list(map(store, task)), tasks)))


def _scale(image: LabelledImage, stored: Stored, settings: IngestSettings, findings: Findings) -> tuple[float, float]:
    """Pixels per unit of the labels, across and down."""
    height, width = stored.size
    plain = (width, height) if image.relative else (1, 1)
    if not image.boxes or image.declared_size in (None, stored.size):
        return plain
    declared_height, declared_width = image.declared_size or stored.size
    if min(declared_height, declared_width) <= 0:
        findings.note("images had a size of zero in their labels, so their own was used", image.shown_name)
        return plain
    same_shape = abs(declared_width * height / (declared_height * width) - 1) < SAME_ASPECT
    if settings.wrong_sizes == "refuse" and not (image.relative and same_shape):
        cause = " once turned by its EXIF orientation" if stored.change == TURNED else ""
        raise EdgeshipError(
            f"gives the size {declared_width:g}x{declared_height:g}, but {image.shown_name} is {width}x{height}"
            f"{cause}, so the boxes may not fit it. Correct the size, or set ingest.wrong_sizes."
        )
    if settings.wrong_sizes == "rescale" or image.relative:
        findings.note("images differ in size from their labels, whose boxes were scaled to them", image.shown_name)
        return plain if image.relative else (width / declared_width, height / declared_height)
    findings.note("images differ in size from their labels, whose boxes were taken as they are", image.shown_name)
    return plain


def _repaired_rows(
    pairs: Sequence[tuple[LabelledImage, Stored]], scales: np.ndarray, classes: Classes, findings: Findings
) -> list[np.ndarray]:
    """All boxes go through as one table, since NumPy's overhead per image would outweigh the work."""
    for image, _ in pairs:
        if len(distinct := dict.fromkeys(image.boxes)) < len(image.boxes):
            findings.note(
                "boxes repeated another exactly, and were left out", image.shown_name, len(image.boxes) - len(distinct)
            )
            image.boxes = list(distinct)
    owners = np.repeat(np.arange(len(pairs)), [len(image.boxes) for image, _ in pairs])
    values = (
        (x0, y0, x1, y1, classes.ids.get(name, -1), ignored, NO_TRACK if track_id is None else track_id)
        for image, _ in pairs
        for name, x0, y0, x1, y1, ignored, track_id in image.boxes
    )
    table = np.fromiter(chain.from_iterable(values), float, 7 * len(owners)).reshape(-1, 7)
    table[table[:, 4] >= len(classes.learned), 5] = True
    xyxy = table[:, :4] * np.tile(scales, 2)[owners]
    frames = np.tile(np.reshape([stored.size[::-1] for _, stored in pairs], (-1, 2)), 2)[owners]
    ordered = np.hstack([np.minimum(xyxy[:, :2], xyxy[:, 2:]), np.maximum(xyxy[:, :2], xyxy[:, 2:])])
    table[:, :4] = clipped = ordered.clip(0, frames).round(2)
    wanted, has_area = table[:, 4] >= 0, (clipped[:, 2:] > clipped[:, :2]).all(axis=1)
    for kind, boxes in {
        "boxes of the classes in ingest.drop were left out": ~wanted,
        "boxes had their reversed corners put in order": wanted & has_area & (ordered != xyxy).any(axis=1),
        "boxes were clipped to the image": wanted & has_area & (np.abs(clipped - ordered) > 0.01).any(axis=1),
        "boxes with no area in the image were left out": wanted & ~has_area,
        "boxes are ignored regions: neither object nor background": wanted & has_area & (table[:, 5] > 0),
    }.items():
        for owner, count in zip(*np.unique(owners[boxes], return_counts=True), strict=True):
            findings.note(kind, pairs[owner][0].shown_name, int(count))
    if has_area.any() and ordered.max() < 1.5:
        findings.problem(pairs[owners[0]][0].label_file, "has fractions of the image where this format has pixels.")
    for image, _ in pairs:
        image.boxes = []
    kept = wanted & has_area
    return np.split(table[kept], np.searchsorted(owners[kept], np.arange(1, len(pairs))))


def _once_each(images: list[Checked], findings: Findings) -> list[Checked]:
    """Labels are often kept in two formats, or in one file for all images and one per split."""
    firsts: dict[str, Checked] = {}
    for image in images:
        if (first := firsts.setdefault(image.labelled.image, image)) is image:
            continue
        own, other = image.labelled, first.labelled
        if not _same_boxes(image.rows, first.rows):
            findings.problem(
                own.label_file,
                f"labels {own.shown_name} unlike {other.label_file}. Remove one, or give the right label file as DATA.",
            )
        findings.note("images were labelled twice in the same way, and are kept once", own.shown_name)
        other.split = max(own.split, other.split, key=[None, "train", "val", "test"].index)
    return list(firsts.values())


def _same_boxes(first: np.ndarray, second: np.ndarray) -> bool:
    def covers(these: np.ndarray, those: np.ndarray) -> bool:
        return all(
            ((np.abs(these[:, :4] - row[:4]).max(axis=1) <= SAME_BOX_PIXELS) & (these[:, 4] == row[4])).any()
            for row in those
        )

    return len(first) == len(second) and covers(first, second) and covers(second, first)
