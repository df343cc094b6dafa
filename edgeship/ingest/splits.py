"""Keeps the splits that the data names, and makes the missing ones."""

import hashlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.settings import IngestSettings

SPLIT_NAMES = {
    "trainval": "train",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def assign_splits(images: Sequence[LabelledImage], settings: IngestSettings, findings: Findings) -> None:
    """An image's own name decides where it goes, so adding images never moves an old one."""
    for image in images:
        image.split = image.split or _split_of_folder(image.label_file)
    given = {image.split for image in images}
    missing = {"test": settings.test_share, "val": settings.val_share}
    missing = {split: share for split, share in missing.items() if split not in given}
    for image in images:
        if image.split is None and "train" in given:
            findings.repaired("images that no split lists were treated as training images", image.label_file)
        if image.split in (None, "train"):
            image.split = _draw(image.image.stem, missing)


def _split_of_folder(label_file: str) -> str | None:
    folders = (part.lower() for part in PurePosixPath(label_file).parent.parts)
    return next((SPLIT_NAMES[name] for name in folders if name in SPLIT_NAMES), None)


def _draw(name: str, shares: dict[str, float]) -> str:
    position = int.from_bytes(hashlib.sha256(name.casefold().encode(errors="surrogateescape")).digest()[:4]) / 2**32
    for split, share in shares.items():
        position -= share
        if position < 0:
            return split
    return "train"
