"""The dataset folder: images, dataset.json, and one COCO file per split."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import folder_digest
from edgeship.formats.record import Record

SPLITS = ("train", "val", "test")
Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Example:
    """One image and its boxes. An ignored region that holds for every class appears once per class."""

    path: Path
    source_name: str
    size: tuple[int, int]
    """Height, width."""
    xyxy: np.ndarray
    class_ids: np.ndarray
    ignored: np.ndarray
    """Per box: it is neither object nor background."""


class DatasetInfo(Record):
    FILE = "dataset.json"
    FOLDER = "a dataset made by `edgeship ingest`"

    classes: tuple[str, ...]
    digest: str
    images: dict[str, int]
    generated: bool = False
    repairs: dict[str, list[str]] = {}
    """Per kind of repair, the files that needed it."""


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info = DatasetInfo.read(folder)
        self.classes = self.info.classes

    def examples(self, split: str) -> list[Example]:
        coco = json.loads((self.folder / "annotations" / f"{split}.json").read_bytes())
        if not any(not annotation["iscrowd"] for annotation in coco["annotations"]):
            raise EdgeshipError(f"The {split} split of {self.folder} has no boxes. Label more images.")
        rows = defaultdict(list)
        for annotation in coco["annotations"]:
            rows[annotation["image_id"]].append([*annotation["bbox"], annotation["category_id"], annotation["iscrowd"]])
        return [self._example(image, np.reshape(rows[image["id"]], (-1, 6))) for image in coco["images"]]

    def _example(self, image: dict[str, Any], rows: np.ndarray) -> Example:
        return Example(
            path=self.folder / image["file_name"],
            source_name=image["source_name"],
            size=(image["height"], image["width"]),
            xyxy=np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]).astype(np.float32),
            class_ids=rows[:, 4].astype(np.int32) - 1,
            ignored=rows[:, 5] > 0,
        )


def write_dataset(
    folder: Path,
    classes: Sequence[str],
    splits: Mapping[str, Sequence[Example]],
    repairs: dict[str, list[str]],
    generated: bool,
) -> DatasetInfo:
    """The examples' images must already lie in `folder`."""
    (folder / "annotations").mkdir()
    for split in SPLITS:
        coco = to_coco(splits[split], classes)
        for image, example in zip(coco["images"], splits[split], strict=True):
            image["file_name"] = example.path.relative_to(folder).as_posix()
        (folder / "annotations" / f"{split}.json").write_text(json.dumps(coco))
    info = DatasetInfo(
        classes=tuple(classes),
        digest=folder_digest(folder),
        images={split: len(splits[split]) for split in SPLITS},
        generated=generated,
        repairs=repairs,
    )
    info.write(folder)
    return info


def to_coco(examples: Sequence[Example], classes: Sequence[str]) -> dict[str, Any]:
    """Ids count from 1, as COCO's tools expect."""
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, example in enumerate(examples, 1):
        height, width = example.size
        images.append({"id": image_id, "source_name": example.source_name, "height": height, "width": width})
        boxes = zip(example.xyxy.tolist(), example.class_ids.tolist(), example.ignored.tolist(), strict=True)
        for (x0, y0, x1, y1), class_id, ignored in boxes:
            bbox = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_id + 1,
                    "bbox": bbox,
                    "area": round(bbox[2] * bbox[3], 2),
                    "iscrowd": int(ignored),
                }
            )
    categories = [{"id": category_id, "name": name} for category_id, name in enumerate(classes, 1)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, evenly spaced, so that every flight or camera in a sorted list has its share."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
