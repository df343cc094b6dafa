"""Output folders that are whole or absent, and digests of their contents."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edgeship.errors import EdgeshipError

MARKER = ".edgeship-output"
LOCK_WAIT_SECONDS = 1


def is_output(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def check_replaceable(destination: Path) -> None:
    """Only an empty folder, or one that edgeship wrote, may be replaced."""
    if destination.exists() and not is_output(destination) and (destination.is_file() or any(destination.iterdir())):
        raise EdgeshipError(f"{destination} exists and edgeship did not write it. Choose another --out, or move it.")


def check_apart(file: Path, inputs: Iterable[Path]) -> None:
    if file.is_dir() or (file.exists() and any(path.exists() and file.samefile(path) for path in inputs)):
        raise EdgeshipError(f"{file} is a folder or an input. Name another file to write.")


def check_same_kind(file: Path, first_line: re.Pattern[bytes]) -> None:
    """Only a file that begins as the new one will may be replaced."""
    if file.is_file():
        with file.open("rb") as earlier:
            if not first_line.match(earlier.readline(200)):
                raise EdgeshipError(f"{file} exists and does not hold such results. Choose another --out, or move it.")


def remove_output(folder: Path) -> None:
    if is_output(folder):
        shutil.rmtree(folder)


def beside(destination: Path, purpose: str) -> Path:
    destination = destination.resolve()
    return destination.with_name(f".{destination.name}.{purpose}")


@contextmanager
def whole_folder(destination: Path, *inputs: Path) -> Iterator[Path]:
    """Yields a folder to fill, which takes the place of `destination` only if all goes well."""
    check_replaceable(destination)
    destination = destination.resolve()
    for source in inputs:
        if source.resolve().is_relative_to(destination):
            raise EdgeshipError(f"Writing {destination} would replace the input {source}. Choose another --out.")
    partial, previous = beside(destination, "partial"), beside(destination, "previous")
    with _only_writer(destination):
        for leftover in (partial, previous):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        (partial / MARKER).write_text("edgeship replaces this folder when its stage runs again.\n")
        try:
            yield partial
            if destination.exists():
                destination.rename(previous)
            partial.rename(destination)
        finally:
            for leftover in (partial, previous):
                shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def whole_file(destination: Path, keep_suffix: bool = False) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `destination` only if all goes well."""
    partial = beside(destination, f"partial{destination.suffix * keep_suffix}")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with _only_writer(destination):
        partial.unlink(missing_ok=True)  # What a killed run left.
        try:
            yield partial
            partial.replace(destination.resolve())
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _only_writer(destination: Path) -> Iterator[None]:
    path = beside(destination, "lock")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        raise EdgeshipError(
            f"Another process is writing {destination}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name != MARKER)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(parts: Iterable[str]) -> str:
    return "sha256:" + hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()


def files_digest(root: Path, paths: Iterable[Path]) -> str:
    """Covers names relative to `root` and contents, so it is the same wherever the files lie."""
    return text_digest(f"{path.relative_to(root).as_posix()} {file_digest(path)}" for path in sorted(paths))


def folder_digest(folder: Path) -> str:
    return files_digest(folder, files_under(folder))
