"""Checks one labelled image against its pixels, and stores it upright."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import Example
from edgeship.formats.images import read_rgb
from edgeship.ingest.labels import Findings, LabelledImage

MOST_PIXELS = 150_000_000
PLAIN_FORMATS = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png"}


def store_example(
    labelled: LabelledImage, stem: Path, class_ids: Mapping[str, int], findings: Findings
) -> Example | None:
    """Returns None after noting a problem."""
    try:
        path, size = _store_upright(labelled, stem, findings)
        _check_declared_size(labelled, size)
    except EdgeshipError as error:
        findings.problems.append(f"{labelled.label_file}: {error}")
        return None
    rows = [
        (*box.xyxy, class_id, box.ignored)
        for box in labelled.boxes
        for class_id in ([class_ids[box.name]] if box.name and box.name in class_ids else class_ids.values())
    ]
    table = np.reshape(rows, (-1, 6))
    xyxy, kept = _repair_boxes(table[:, :4], size, labelled.label_file, findings)
    return Example(path, labelled.image.name, size, xyxy[kept], table[kept, 4].astype(int), table[kept, 5] > 0)


def _store_upright(labelled: LabelledImage, stem: Path, findings: Findings) -> tuple[Path, tuple[int, int]]:
    """Plain files are copied. Others become PNG, so that every reader of the dataset sees the same pixels."""
    try:
        with Image.open(labelled.image) as image:
            pixels, mode, suffix = image.width * image.height, image.mode, PLAIN_FORMATS.get(image.format or "")
            turned = pixels <= MOST_PIXELS and image.getexif().get(ExifTags.Base.Orientation, 1) > 1
    except Image.DecompressionBombError:
        pixels = MOST_PIXELS + 1
    except OSError:
        raise EdgeshipError(f"{labelled.image.name} is damaged or is not an image. Replace or remove it.") from None
    if pixels > MOST_PIXELS:
        raise EdgeshipError(f"{labelled.image.name} has over {MOST_PIXELS // 10**6} megapixels. Cut it into parts.")
    rgb = read_rgb(labelled.image)
    if suffix and mode in ("RGB", "L") and not turned:
        return Path(shutil.copyfile(labelled.image, stem.with_suffix(suffix))), rgb.shape[:2]
    kind = "images were turned upright by their EXIF orientation" if turned else "images were converted to 8-bit RGB"
    findings.repaired(kind, labelled.image.name)
    Image.fromarray(rgb).save(stem.with_suffix(".png"), compress_level=1)
    return stem.with_suffix(".png"), rgb.shape[:2]


def _check_declared_size(labelled: LabelledImage, size: tuple[int, int]) -> None:
    if labelled.boxes and labelled.declared_size and labelled.declared_size != size:
        height, width = labelled.declared_size
        raise EdgeshipError(
            f"gives the size {width}x{height}, but {labelled.image.name} is {size[1]}x{size[0]}, so the boxes "
            "may not fit it. Correct the size, or use the image that was labelled."
        )


def _repair_boxes(
    xyxy: np.ndarray, size: tuple[int, int], file: str, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.hstack([np.minimum(xyxy[:, :2], xyxy[:, 2:]), np.maximum(xyxy[:, :2], xyxy[:, 2:])])
    clipped = ordered.clip(0, size[::-1] * 2)
    kept = (clipped[:, 2] > clipped[:, 0]) & (clipped[:, 3] > clipped[:, 1])
    for kind, boxes in {
        "boxes had their reversed corners put in order": (ordered != xyxy).any(axis=1),
        "boxes were clipped to the image": (clipped != ordered).any(axis=1) & kept,
        "boxes with no area in the image were left out": ~kept,
    }.items():
        for _ in range(boxes.sum()):
            findings.repaired(kind, file)
    return clipped, kept
