"""The dataset folder: images, dataset.json, and one COCO file per split."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic_core import to_json

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import files_digest, files_under
from edgeship.formats.record import Frozen, Record

SPLITS = ("train", "val", "test")
NO_TRACK = -1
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
    video: str | None = None
    frame: int | None = None
    track_ids: np.ndarray | None = None
    """Per box of a frame, or NO_TRACK."""
    fps: float | None = None
    """Of the video, if its labels state it."""


class Blocks(Frozen):
    """A video that runs through the splits in time, again every `cycle` frames."""

    first: int
    cycle: int


class MadeSplits(Frozen):
    shares: dict[str, float] = {}
    """Of the splits that the data did not name."""
    videos: dict[str, str | Blocks] = {}


class DatasetInfo(Record):
    FILE = "dataset.json"
    FOLDER = "a dataset made by `edgeship ingest`"

    classes: tuple[str, ...]
    digest: str
    images: dict[str, int]
    generated: bool = False
    ignored_classes: tuple[str, ...] = ()
    """Names whose boxes are regions ignored for every class. Their category ids follow those of `classes`."""
    made_splits: MadeSplits = MadeSplits()
    notes: dict[str, dict[str, int]] = {}
    """Per kind of repair or omission, how often each file needed it."""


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
        for each in coco["annotations"]:
            class_id, track_id = each["category_id"] - 1, each.get("track_id", NO_TRACK)
            for own in [class_id] if class_id < len(self.classes) else range(len(self.classes)):
                rows[each["image_id"]].append([*each["bbox"], own, each["iscrowd"], track_id])
        return [self._example(image, np.reshape(rows[image["id"]], (-1, 7))) for image in coco["images"]]

    def _example(self, image: dict[str, Any], rows: np.ndarray) -> Example:
        return Example(
            path=self.folder / image["file_name"],
            source_name=image["source_name"],
            size=(image["height"], image["width"]),
            xyxy=np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]).astype(np.float32),
            class_ids=rows[:, 4].astype(np.int32),
            ignored=rows[:, 5] > 0,
            video=image.get("video"),
            frame=image.get("frame"),
            track_ids=rows[:, 6].astype(int) if "video" in image else None,
            fps=image.get("fps"),
        )


def write_dataset(folder: Path, splits: Mapping[str, Sequence[Example]], **fields: Any) -> DatasetInfo:
    """The images must already lie in `folder`/images, named by their content. `fields` are those of DatasetInfo."""
    info = DatasetInfo(digest="", images={split: len(splits[split]) for split in SPLITS}, **fields)
    (annotations := folder / "annotations").mkdir()
    for split in SPLITS:
        coco = to_coco(splits[split], (*info.classes, *info.ignored_classes))
        for category in coco["categories"][len(info.classes) :]:
            category["supercategory"] = "ignored"
        (annotations / f"{split}.json").write_bytes(to_json(coco, ensure_ascii=True))
    info = info.model_copy(update={"digest": files_digest(folder, files_under(annotations))})
    info.write(folder)
    return info


def to_coco(examples: Sequence[Example], classes: Sequence[str]) -> dict[str, Any]:
    """Ids count from 1, as COCO's tools expect."""
    categories = [{"id": category_id, "name": name} for category_id, name in enumerate(classes, 1)]
    images = [_coco_image(image_id, example) for image_id, example in enumerate(examples, 1)]
    return {
        "info": {},
        "images": images,
        "annotations": _coco_annotations(examples) if examples else [],
        "categories": categories,
    }


def _coco_image(image_id: int, example: Example) -> dict[str, Any]:
    return {
        "id": image_id,
        "file_name": f"images/{example.path.name}",
        "source_name": example.source_name,
        "height": example.size[0],
        "width": example.size[1],
        **({} if example.video is None else {"video": example.video, "frame": example.frame}),
        **({"fps": example.fps} if example.fps else {}),
    }


def _coco_annotations(examples: Sequence[Example]) -> list[dict[str, Any]]:
    counts = [len(each.xyxy) for each in examples]
    xyxy = np.concatenate([each.xyxy for each in examples], dtype=float)
    xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(2)
    columns = (
        np.repeat(np.arange(1, len(examples) + 1), counts),
        np.concatenate([each.class_ids for each in examples]) + 1,
        xywh,
        (xywh[:, 2] * xywh[:, 3]).round(2),
        np.concatenate([each.ignored for each in examples]).astype(int),
    )
    annotations = [
        {"id": id_, "image_id": image_id, "category_id": category_id, "bbox": bbox, "area": area, "iscrowd": ignored}
        for id_, (image_id, category_id, bbox, area, ignored) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True), 1
        )
    ]
    for example, end in zip(examples, np.cumsum(counts).tolist(), strict=True):
        for at, track_id in enumerate(() if example.track_ids is None else example.track_ids.tolist()):
            if track_id != NO_TRACK:
                annotations[end - len(example.xyxy) + at]["track_id"] = track_id
    return annotations


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, evenly spaced, so that every flight or camera in a sorted list has its share."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
