"""Finds the image that a label belongs to, when the path in the label has gone stale."""

import re
from collections import defaultdict
from urllib.parse import unquote

from edgeship.errors import EdgeshipError
from edgeship.formats.images import IMAGE_SUFFIXES
from edgeship.ingest.files import DataFiles
from edgeship.ingest.labels import Findings
from edgeship.ingest.names import folder_of, name_of, plain, shared_length, split_in_name, split_of_folder, stem_of

LABEL_FOLDERS = {"labels": "images", "annotations": "jpegimages", "label_2": "image_2"}
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")


class ImageFinder:
    def __init__(self, files: DataFiles, findings: Findings) -> None:
        self.images, self._findings = files.with_suffix(*IMAGE_SUFFIXES), findings
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        # Every video has a 000001.jpg, and comparing them all for each label would take quadratic time.
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for image in self.images:
            parts = f"/{plain(folder_of(image))}/{plain(stem_of(image))}".replace("//", "/").split("/")
            self._by_stem[parts[-1]].append(image)
            for start in range(len(parts) - 1):
                self._by_ending["/".join(parts[start:])].append(image)

    def has(self, stem: str) -> bool:
        return plain(stem) in self._by_stem

    def beside(self, label_file: str, declared: str = "") -> str:
        """For a file that labels one image. Its own name comes first: names inside it go stale with a renaming."""
        stem = stem_of(label_file)
        if not self.has(stem):
            return self.named(stem if self.has(stem_of(stem)) or not declared else declared, label_file)
        own = f"/{plain(folder_of(label_file))}".rstrip("/")
        twin = "/".join(LABEL_FOLDERS.get(part, part) for part in own.split("/"))
        near = self._by_ending.get(f"{own}/{plain(stem)}") or self._by_ending.get(f"{twin}/{plain(stem)}")
        return self._closest(near or self._by_stem[plain(stem)], declared.replace("\\", "/") or stem, label_file, None)

    def named(self, declared: str, label_file: str, split: str | None = None) -> str:
        """`declared` may be a path of any system, a URL, or a name with no extension."""
        path = declared.strip().replace("\\", "/")
        candidates = self._matching(path)
        if not candidates:
            path = unquote(path.partition("?d=")[2] or path.partition("?")[0]).replace("\\", "/")
            candidates = self._matching(path) or self._matching(UPLOAD_PREFIX.sub("", name_of(path)))
        if not candidates:
            raise EdgeshipError(f"the image {declared:.200} is not here. Add it or remove its labels.")
        image = self._closest(candidates, path, label_file, split)
        found, given = f"/{image}", "/" + path.removeprefix("./")
        if not (found.endswith(given) or (folder_of(image) and given.endswith(found)) or path == stem_of(image)):
            self._findings.note("images were found by name, not at the path that their labels give", image)
        return image

    def _matching(self, path: str) -> list[str]:
        """The images that share the longest ending with `path`, whatever their extension."""
        stem = plain(name_of(path) if self.has(name_of(path)) else stem_of(path))
        candidates, ending = self._by_stem.get(stem, []), stem
        for folder in reversed(plain(folder_of(path)).split("/")):
            if len(candidates) < 2 or not folder or (ending := f"{folder}/{ending}") not in self._by_ending:
                break
            candidates = self._by_ending[ending]
        return candidates

    def _closest(self, candidates: list[str], declared: str, label_file: str, split: str | None) -> str:
        if len(candidates) == 1:
            return candidates[0]
        folders = folder_of(label_file).split("/")
        split = split or split_of_folder(folder_of(label_file)) or split_in_name(name_of(label_file))

        def closeness(image: str) -> tuple[int, ...]:
            own = folder_of(image).split("/")
            return (
                image == f"{folder_of(label_file)}/{declared}".lstrip("/"),
                split is not None and split == split_of_folder(folder_of(image)),
                shared_length(folders, own),
                len({*folders, stem_of(label_file)} & set(own)),
                plain(name_of(image)) == plain(name_of(declared)),
                stem_of(image) == stem_of(declared),
            )

        (best, image), (second, rival), *_ = sorted(((closeness(each), each) for each in candidates), reverse=True)
        if best == second:
            raise EdgeshipError(f"{declared:.200} could be {rival} or {image}. Rename one of them.")
        return image
