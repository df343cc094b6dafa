"""The files of a user's data folder, and the image that a label belongs to."""

import os
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import files_digest, is_output
from edgeship.formats.images import IMAGE_SUFFIXES

SKIPPED_FOLDERS = {"__MACOSX", "__pycache__"}


class DataFiles:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise EdgeshipError(f"{root} is not a folder. Give the folder that holds the images and their labels.")
        self.root = root
        self.paths = sorted(_walk(root))
        self._images: dict[str, list[Path]] = defaultdict(list)
        for path in self.with_suffix(*IMAGE_SUFFIXES):
            self._images[path.stem.casefold()].append(path)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() in suffixes]

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def digest(self) -> str:
        return files_digest(self.root, self.paths)

    def images_for(self, label_file: Path, declared_name: str) -> list[Path]:
        """The best matches: more than one means that it is ambiguous.

        The label file's own name comes first, since names inside labels go stale when files are renamed.
        """
        declared = PureWindowsPath(declared_name)  # Understands both kinds of slash.
        stems = (label_file.stem, Path(label_file.stem).stem, declared.stem, declared.name)
        candidates = next((self._images[stem.casefold()] for stem in stems if stem.casefold() in self._images), [])
        if len(candidates) < 2:
            return candidates

        def closeness(image: Path) -> tuple[int, int, bool]:
            folders = label_file.parent.parts, image.parent.parts
            return (
                len(Path(os.path.commonpath([label_file.absolute(), image.absolute()])).parts),
                len(set(folders[0]) & set(folders[1])),
                image.name.casefold() == declared.name.casefold(),
            )

        best = max(map(closeness, candidates))
        return [image for image in candidates if closeness(image) == best]


def _walk(root: Path) -> list[Path]:
    paths: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        seen.add(real := os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in SKIPPED_FOLDERS
            and not is_output(Path(parent, name))
            and os.path.realpath(Path(real, name)) not in seen
        )
        paths += (Path(parent, name) for name in names if not name.startswith("."))
    return paths
