"""YOLO and KITTI: one text file per image, told apart by their rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection

from edgeship.errors import EdgeshipError
from edgeship.ingest.files import LARGEST_DATASET_LABELS
from edgeship.ingest.labels import Box, LabelledImage, number
from edgeship.ingest.names import SPLIT_NAMES, folder_of, name_of, stem_of, suffix_of
from edgeship.ingest.readers.reading import NOT_LABELS, Reading
from edgeship.ingest.readers.yolo import NAME_LISTS, YoloProject

YOLO_ROW = re.compile(r"[^\s:#]+(?:[\s,;]+[-+]?[0-9.][-+0-9.,eE]*){4}")
KITTI_ROW = re.compile(r"[^\s:0-9][^\s:]*(?:\s+[-+0-9.,eE]+){14,15}")
NUMBERS = re.compile(r"[0-9]+[\s,;]+[-+0-9.]")
BACKGROUND_FOLDERS = {"background", "backgrounds", "negative", "negatives"}


def read_text_files(reading: Reading, taken: Collection[str]) -> list[LabelledImage]:
    """`taken` are the images that other formats label."""
    files = reading.files
    describes_project = files.chosen and (
        suffix_of(files.chosen) in (".yaml", ".yml", ".names", ".data") or _is_about_labels(files.chosen)
    )
    folders = defaultdict(list)
    for name in files.with_suffix(".txt") if describes_project else files.label_files(".txt"):
        if not _is_about_labels(name) or reading.finder.has(stem_of(name)):
            folders[folder_of(name)].append(name)
    project, images = YoloProject(reading), []
    for names in folders.values():
        if not (kind := _format_of(names, reading)):
            for name in names:
                reading.findings.note(NOT_LABELS, name)
            continue
        for name in names:
            with reading.findings.at(name):
                read_row = _read_kitti_row if kind is KITTI_ROW else project.row_reader(name)
                images += _read_file(name, kind, read_row, reading)
    yolo = [image for image in images if image.relative]
    if yolo and (describes_project or not files.chosen):
        images += _backgrounds(yolo, {*taken, *(image.image for image in images)}, reading)
    return project.with_splits(images) if yolo else images


def _is_about_labels(name: str) -> bool:
    stem = stem_of(name).lower()
    return (
        name_of(name).lower() in NAME_LISTS
        or stem in (*SPLIT_NAMES, "gt", "det", "generated")
        or stem.startswith("readme")
    )


def _format_of(names: list[str], reading: Reading) -> re.Pattern[str] | None:
    """Of a folder, so that a faulty file among good ones is reported and not passed over."""
    all_empty = True
    for name in names:
        try:
            lines = reading.files.lines(name)
        except (EdgeshipError, OSError):
            continue
        for _, line in lines[:3]:
            if KITTI_ROW.fullmatch(line):
                return KITTI_ROW
            if YOLO_ROW.match(line) or (NUMBERS.match(line) and reading.finder.has(stem_of(name))):
                return YOLO_ROW
        all_empty &= not lines
    return YOLO_ROW if all_empty and any(reading.finder.has(stem_of(name)) for name in names) else None


def _read_file(
    name: str, kind: re.Pattern[str], read_row: Callable[[str], Box], reading: Reading
) -> list[LabelledImage]:
    has_image = reading.finder.has(stem_of(name)) or reading.finder.has(stem_of(stem_of(name)))
    lines = reading.files.lines(name) if has_image else reading.files.lines(name, LARGEST_DATASET_LABELS)[:1]
    if not has_image and not (lines and kind.match(lines[0][1])):
        reading.findings.note(NOT_LABELS, name)
        return []
    image, boxes = reading.finder.beside(name), []
    for line, row in lines:
        try:
            if not row.startswith("#"):
                boxes.append(read_row(row))
        except EdgeshipError as error:
            reading.findings.problem(name, error, line)
    return [LabelledImage(image, name, boxes, relative=kind is YOLO_ROW)]


def _read_kitti_row(row: str) -> Box:
    if len(cells := row.split()) not in (15, 16):
        raise EdgeshipError(f"has {len(cells)} values, but a KITTI row has 15.")
    x0, y0, x1, y1 = (number(cell, "a corner") for cell in cells[4:8])
    return Box(cells[0], x0, y0, x1, y1)


def _backgrounds(yolo: list[LabelledImage], labelled: set[str], reading: Reading) -> list[LabelledImage]:
    """YOLO needs no file for an image with no objects. A folder with no labels at all is unlabelled, not empty."""
    folders = {folder_of(image.image) for image in yolo}
    images = [
        image
        for image in reading.finder.images
        if image not in labelled
        and (folder_of(image) in folders or name_of(folder_of(image)).lower() in BACKGROUND_FOLDERS)
    ]
    for image in images:
        reading.findings.note("images with no YOLO label file were taken as background", image)
    return [LabelledImage(image, image, [], relative=True) for image in images]
