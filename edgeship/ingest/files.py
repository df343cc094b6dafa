"""The files of a user's data, whether it was given as a folder or as one label file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import file_digest, files_digest, is_output
from edgeship.formats.images import IMAGE_SUFFIXES
from edgeship.formats.text import decode
from edgeship.ingest.archive import MOST_FILES
from edgeship.ingest.names import suffix_of

SKIPPED_FOLDERS = {"__MACOSX", "__pycache__"}
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm"}
LARGEST_DATASET_LABELS, LARGEST_IMAGE_LABELS = 1024, 8
"""Megabytes of one file that labels a whole dataset, and of one that labels a single image."""


class DataFiles:
    """Names are relative to `root`, with forward slashes."""

    def __init__(self, data: Path) -> None:
        self.root = data_root(data)
        self.names = sorted(_walk(self.root))
        self.chosen = (
            Path(os.path.relpath(data.absolute(), self.root.absolute())).as_posix() if data.is_file() else None
        )
        """The one label file to read, if one was given."""
        self._prefix = f"{self.root}{os.sep}"
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            self._by_suffix[suffix_of(name)].append(name)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(name for suffix in suffixes for name in self._by_suffix.get(suffix, ()))

    def label_files(self, *suffixes: str) -> list[str]:
        return (
            self.with_suffix(*suffixes) if self.chosen is None else [self.chosen] * (suffix_of(self.chosen) in suffixes)
        )

    def path(self, name: str) -> str:
        return name if os.path.isabs(name) else self._prefix + name

    def read(self, name: str, most_megabytes: int) -> bytes:
        with open(self.path(name), "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > most_megabytes << 20:
                raise EdgeshipError(f"is over {most_megabytes} MB, the limit for a file of its kind.")
            return file.readall()

    def lines(self, name: str, most_megabytes: int = LARGEST_IMAGE_LABELS) -> list[tuple[int, str]]:
        """Those that hold anything, with their numbers."""
        text = decode(self.read(name, most_megabytes))
        return [(number, own) for number, line in enumerate(text.splitlines(), 1) if (own := line.strip())]


def data_digest(data: Path) -> str:
    root = data_root(data)
    return file_digest(root) if root.is_file() else files_digest(root, [root / name for name in _walk(root)])


def is_archive(data: Path) -> bool:
    return data.is_file() and data.suffix.lower() == ".zip"


def data_root(data: Path) -> Path:
    """What holds all that is read. A label file's images lie under its folder, or under the one above."""
    if not data.exists():
        raise EdgeshipError(f"{data} does not exist. Give a folder of images and labels, a label file or a zip.")
    if data.is_dir() or is_archive(data):
        return data
    has_pixels = any(suffix_of(name) in IMAGE_SUFFIXES | VIDEO_SUFFIXES for name in _walk(data.parent))
    return data.parent if has_pixels or is_record(data.name) else Path(os.path.normpath(data.parent / ".."))


def is_record(name: str) -> bool:
    """Also a shard, such as train.record-00000-of-00010."""
    suffix = suffix_of(name.removesuffix(".gz"))
    return suffix.partition("-")[0] in (".record", ".records", ".tfrec", ".tfrecord", ".tfrecords")


def _walk(root: Path) -> Iterator[str]:
    seen, folders, count = {os.path.realpath(root)}, [""], 0
    for folder in folders:
        for entry in sorted(os.scandir(root / folder), key=lambda entry: (entry.is_symlink(), entry.name)):
            if entry.name.startswith((".", "~$")) or entry.name in SKIPPED_FOLDERS:
                continue
            if entry.is_file():
                count += 1
                yield folder + entry.name
            elif entry.is_dir() and not is_output(Path(entry)) and (real := os.path.realpath(entry)) not in seen:
                seen.add(real)
                folders.append(f"{folder}{entry.name}/")
        if count > MOST_FILES:
            raise EdgeshipError(f"{root} holds over {MOST_FILES:,} files. Give the folder of one dataset.")
