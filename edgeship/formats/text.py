"""Text files that people write."""

import json
from pathlib import Path

from edgeship.errors import EdgeshipError


def decode(content: bytes) -> str:
    """UTF-8, or the UTF-16 that Windows saves. A legacy code page could be any of dozens, and is refused."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise EdgeshipError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def read_text(path: Path, most_megabytes: int = 16) -> str:
    if path.stat().st_size > most_megabytes << 20:
        raise EdgeshipError(f"{path} is over {most_megabytes} MB, too large for a file of its kind.")
    try:
        return decode(path.read_bytes())
    except EdgeshipError as error:
        raise EdgeshipError(f"{path}: {error}") from None
