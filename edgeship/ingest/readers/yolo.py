"""YOLO's rows, and the class names and splits of its Ultralytics, Darknet and Roboflow layouts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from ruamel.yaml import YAML, YAMLError

from edgeship.errors import EdgeshipError
from edgeship.formats.text import decode
from edgeship.ingest.files import LARGEST_DATASET_LABELS
from edgeship.ingest.given_splits import listed_images
from edgeship.ingest.labels import Box, LabelledImage, class_name, number, whole_number
from edgeship.ingest.names import SPLIT_NAMES, folder_of, name_of, plain, shared_length, suffix_of
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.shapes import HULLS, polygon_hull

NAME_LISTS = {"classes.txt", "class_names.txt", "labels.txt", "names.txt", "predefined_classes.txt", "_darknet.labels"}
LARGEST_YAML = 1
LARGEST_FRACTION = 1.5
"""A box may overflow its image, but numbers past this are pixels."""


@dataclass
class Description:
    file: str
    names: dict[int, str]
    fields: dict[str, Any] = field(default_factory=dict)


class YoloProject:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._by_folder: dict[str, Description | None] = {}

    def row_reader(self, label_file: str) -> Callable[[str], Box]:
        if (folder := folder_of(label_file)) not in self._by_folder:
            self._by_folder[folder] = self._nearest(folder)
        return partial(self._read_row, self._by_folder[folder], label_file)

    def with_splits(self, images: list[LabelledImage]) -> list[LabelledImage]:
        """By the folders and lists that data.yaml names."""
        for description in {id(each): each for each in self._by_folder.values() if each}.values():
            claimed: dict[str, str] = {}
            for key in (key for key in SPLIT_NAMES if description.fields.get(key)):
                entries = description.fields[key]
                for entry in entries if isinstance(entries, list) else [entries]:
                    if claimed.setdefault(str(entry), key) != key:
                        kind = "splits name the same images as another, and were made anew"
                        self.reading.findings.note(kind, f"{key} in {description.file}")
                        continue
                    for image in self._images_in(str(entry), description.file, images):
                        image.split = SPLIT_NAMES[key]
        return images

    def _images_in(self, entry: str, file: str, images: list[LabelledImage]) -> list[LabelledImage]:
        """The paths are often another machine's, so the longest ending that exists here counts."""
        parts = [part for part in re.split(r"[\\/]", plain(entry)) if part not in ("", ".", "..")]
        lists = (
            {name: f"/{plain(name)}" for name in self.reading.files.with_suffix(".txt")}
            if suffix_of(entry) == ".txt"
            else {}
        )
        folders = {folder: f"/{plain(folder)}/" for folder in {folder_of(image.image) for image in images}}
        # One last word, such as `images`, would match every split.
        for start in range(max(1, len(parts) - (parts[-1:] == ["images"]))):
            ending = "/" + "/".join(parts[start:])
            if found := [name for name, own in lists.items() if own.endswith(ending)]:
                listed = set(listed_images(self.reading, found[0]))
                return [image for image in images if image.image in listed]
            inside = {
                folder for folder, own in folders.items() if f"{ending}/" in own and folder.startswith(folder_of(file))
            }
            if inside:
                return [image for image in images if folder_of(image.image) in inside]
        self.reading.findings.note("splits name a folder or list with no labelled images", f"{entry} in {file}")
        return []

    def _read_row(self, description: Description | None, file: str, row: str) -> Box:
        cells = row.split()
        if len(cells) < 5 or cells[0][-1] in ",;":
            cells = re.split(r"\s*;\s*" if ";" in row else r"\s*,\s*|\s+", row)
        values = [number(cell, "a coordinate") for cell in cells[1:]]
        if len(values) > 4 and description and "kpt_shape" in description.fields:
            del values[4:]
        if len(values) < 4 or len(values) % 2:
            raise EdgeshipError(
                f"has {len(cells)} values, but a row is `class x y width height` or a polygon. "
                "Rows that end in a score are predictions, not labels."
            )
        if max(values) > LARGEST_FRACTION:
            raise EdgeshipError(f"has the coordinate {max(values):g}, but YOLO's are fractions of the image, 0 to 1.")
        name = self._class(cells[0], description, file)
        if len(values) > 4:
            self.reading.findings.note(HULLS, file)
            return Box(name, *polygon_hull(values))
        x, y, width, height = values
        return Box(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def _class(self, text: str, description: Description | None, file: str) -> str:
        class_id = int(text) if text.isdecimal() and len(text) < 9 else whole_number(text, "the class")
        if description is None:
            self.reading.findings.note("boxes have a number for a class, as no data.yaml or classes.txt names it", file)
            return str(class_id)
        if class_id not in description.names:
            ids = list(description.names) or [0]
            raise EdgeshipError(
                f"class {class_id}, but {description.file} names only {min(ids)}-{max(ids)}. "
                "Add the name or fix the row."
            )
        return description.names[class_id]

    def _nearest(self, folder: str) -> Description | None:
        """Each split may have names of its own."""

        def closeness(description: Description) -> tuple[bool, int, int]:
            own = folder_of(description.file).split("/") if folder_of(description.file) else []
            shared = shared_length(own, folder.split("/"))
            return description.file == self.reading.files.chosen, shared, shared - len(own)

        best = max(map(closeness, self._descriptions), default=None)
        nearest = sorted(
            (each for each in self._descriptions if closeness(each) == best), key=lambda each: not each.fields
        )
        for rival in nearest[1:]:
            if any(nearest[0].names.get(id_, name) != name for id_, name in rival.names.items()):
                self.reading.findings.problem(
                    rival.file, f"names the classes unlike {nearest[0].file}. Give one as DATA."
                )
        return nearest[0] if nearest else None

    @cached_property
    def _descriptions(self) -> list[Description]:
        files, found = self.reading.files, []
        for name in files.names:
            if name_of(name).lower() in NAME_LISTS or suffix_of(name) == ".names":
                with self.reading.findings.at(name):
                    found.append(Description(name, dict(enumerate(line for _, line in files.lines(name)))))
        for name in files.with_suffix(".yaml", ".yml"):
            with self.reading.findings.at(name):
                if b"names" in (content := files.read(name, LARGEST_DATASET_LABELS)).replace(b"\0", b"").lower():
                    found += _read_yaml(name, content)
        return found


def _read_yaml(name: str, content: bytes) -> list[Description]:
    if len(content) > LARGEST_YAML << 20:
        raise EdgeshipError(f"is over {LARGEST_YAML} MB, too large for a dataset's description.")
    try:
        # The base loader leaves every value as text, so that classes such as `no`, `null` and `007` keep their names.
        tree = YAML(typ="base").load(decode(content))
    except (YAMLError, RecursionError) as error:
        raise EdgeshipError(f"is not valid YAML: {' '.join(str(error).split()):.400}") from None
    fields = {str(key).lower(): value for key, value in tree.items()} if isinstance(tree, dict) else {}
    if not isinstance(names := fields.get("names"), list | dict):
        return []
    pairs = list(enumerate(names) if isinstance(names, list) else names.items())
    places = [
        each
        for key in SPLIT_NAMES
        for each in (fields[key] if isinstance(fields.get(key), list) else [fields.get(key, "")])
    ]
    if not all(isinstance(each, str) for each in places) or not all(isinstance(own, str) and own for _, own in pairs):
        raise EdgeshipError("has an empty name or a nested list, but `names` and the splits must hold plain names.")
    return [Description(name, {whole_number(id_, "a class id"): class_name(own) for id_, own in pairs}, fields)]
