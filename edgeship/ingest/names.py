"""What the names of files and folders say. Paths here are text with forward slashes: pathlib would double the time."""

import re
import unicodedata
from functools import lru_cache

SPLIT_NAMES = {
    "trainval": "train",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "eval": "val",
    "test": "test",
    "testing": "test",
}
# A folder such as test_flight is no split, but test_images is.
FILLER_WORDS = {"annotations", "data", "dataset", "det", "dev", "images", "img", "labels", "obj", "set", "split"}


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    name = name_of(path)
    return name.rpartition(".")[0] or name


def suffix_of(path: str) -> str:
    _, dot, suffix = name_of(path).rpartition(".")
    return f".{suffix.lower()}" if dot else ""


def plain(name: str) -> str:
    """The same for names that differ only as operating systems and upload forms change them."""
    return unicodedata.normalize("NFC", name).casefold().replace(" ", "_")


def readable(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must."""
    return name.encode(errors="replace").decode()


def shared_length(first: list[str], second: list[str]) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def split_in_name(name: str) -> str | None:
    """Of a file that labels many images, such as instances_val2017.json."""
    splits = {SPLIT_NAMES[word] for word in _words(name) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(4096)
def split_of_folder(folder: str) -> str | None:
    """The innermost folder that names a split decides."""
    for part in reversed(folder.split("/")):
        if all(word in SPLIT_NAMES or word in FILLER_WORDS for word in _words(part)) and (split := split_in_name(part)):
            return split
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())
