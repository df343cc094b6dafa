"""Unpacks a zip, without letting it leave its folder or fill the disk."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from edgeship.errors import EdgeshipError

MOST_FILES = 3_000_000
MOST_GROWTH = 100
"""Images barely compress, and labels about twentyfold."""
ALWAYS_ALLOWED_BYTES = 256 << 20


def unpack(path: Path, scratch: Path) -> Path:
    (folder := scratch / "unpacked").mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            _check(path, archive.infolist(), folder)
            for member in archive.infolist():
                member.filename = member.filename.replace("\\", "/")  # As PowerShell writes them.
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise EdgeshipError(f"{path} cannot be unpacked ({error}). Unpack it yourself, and give its folder.") from None
    return folder


def _check(path: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MOST_FILES or size > max(ALWAYS_ALLOWED_BYTES, MOST_GROWTH * path.stat().st_size):
        raise EdgeshipError(
            f"{path} would unpack to {len(members):,} files and {size >> 20:,} MB, past the limits of {MOST_FILES:,} "
            f"files and {MOST_GROWTH} times its size. If you trust it, unpack it yourself and give its folder."
        )
    if 2 * size > shutil.disk_usage(folder).free:
        raise EdgeshipError(f"{path} needs {2 * size >> 20:,} MB beside --out, and the disk has less. Free some.")
    for member in members:
        name = PureWindowsPath(member.filename)
        if name.anchor or ".." in name.parts:
            raise EdgeshipError(f"{path} holds {member.filename!r}, which points outside the archive. Pack it again.")
