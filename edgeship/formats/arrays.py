"""Named arrays in .npz files."""

import zipfile
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise EdgeshipError(f"{path} is missing or damaged. Copy its folder again.") from error
