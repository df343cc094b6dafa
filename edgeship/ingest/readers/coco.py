"""COCO's instances files. They are decoded into slim structs, so that a million boxes fit in memory."""

import math
from typing import Any

import msgspec

from edgeship.errors import EdgeshipError
from edgeship.ingest.labels import Box, LabelledImage, class_name, number
from edgeship.ingest.names import name_of, split_in_name
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.shapes import HULLS, polygon_hull, turned_box_hull

Id = int | float | str


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None
    height: float | None = None
    width: float | None = None
    video: Id | None = None
    video_id: Id | None = None
    frame: int | None = None
    frame_id: int | None = None


class Attributes(msgspec.Struct, gc=False):
    """As CVAT adds them."""

    rotation: float = 0.0


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Id | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    track_id: int | None = None
    attributes: Attributes | tuple[Any, ...] | None = None


class Category(msgspec.Struct):
    id: Id
    name: Id


class Instances(msgspec.Struct):
    images: list[Image] | None = None
    annotations: list[Annotation] | None = None
    categories: list[Category] | None = None


def read_coco(reading: Reading, name: str, content: bytes) -> list[LabelledImage] | None:
    if b'"category_id"' not in content and b'"categories"' not in content:  # Such as COCO's captions.
        return None
    coco = msgspec.json.decode(content, type=Instances, strict=False)
    # A list of images with no `annotations` is a set that is still to be labelled.
    if coco.images is None or coco.annotations is None:
        return None
    classes, split = _class_names(coco.categories or []), split_in_name(name_of(name))
    boxes: dict[str, list[Box]] = {}
    images = []
    for image in coco.images:
        with reading.findings.at(name):
            if _key(image.id) in boxes:
                raise EdgeshipError(f"two images have the id {image.id!r}. Give each its own.")
            own = boxes[_key(image.id)] = []
            path = reading.finder.named(image.file_name or image.coco_url or f"with id {image.id}", name)
            size = None if image.height is None or image.width is None else (image.height, image.width)
            video, frame = _first(image.video, image.video_id), _first(image.frame, image.frame_id)
            video = None if video is None or frame is None else f"{name}#{video}"
            images.append(LabelledImage(path, name, own, size, split=split, video=video, frame=frame))
    for index, annotation in enumerate(coco.annotations):
        try:
            if (image_id := _key(annotation.image_id)) not in boxes:
                raise EdgeshipError(f"has the image_id {annotation.image_id!r}, which no image has.")
            boxes[image_id].append(_read_box(annotation, classes, reading, name))
        except EdgeshipError as error:
            reading.findings.problem(name, f"annotations[{index}] (id {annotation.id}) {error}")
    return images


def _key(id_: Id) -> str:
    """One file may hold an id as 7, 7.0 and "7"."""
    return str(id_).removesuffix(".0")


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _class_names(categories: list[Category]) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        if (first := names.setdefault(_key(category.id), name := class_name(category.name))) != name:
            raise EdgeshipError(f"the category id {category.id!r} means both {first} and {name}. Give each its own.")
    return names


def _read_box(annotation: Annotation, classes: dict[str, str], reading: Reading, file: str) -> Box:
    if (name := classes.get(_key(annotation.category_id))) is None:
        raise EdgeshipError(f"has the category_id {annotation.category_id!r}, which no category has. Add it.")
    bbox, degrees = annotation.bbox, getattr(annotation.attributes, "rotation", 0.0)
    if bbox and (len(bbox) != 4 or not math.isfinite(sum(bbox) + degrees)):
        raise EdgeshipError(f"has the bbox {list(bbox)!s:.80}, but it must be [x, y, width, height].")
    if bbox and any(bbox):
        corners = (bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3])
        if degrees:
            corners = turned_box_hull(corners, degrees)
            reading.findings.note(HULLS, file)
    elif isinstance(polygons := msgspec.json.decode(annotation.segmentation), list) and polygons:
        parts = (part if isinstance(part, list) else [part] for part in polygons)
        corners = polygon_hull([number(value, "a corner") for part in parts for value in part])
        reading.findings.note(HULLS, file)
    elif bbox and not polygons:
        corners = (0, 0, 0, 0)
    else:
        raise EdgeshipError("has neither a bbox nor a polygon. Export it with boxes.")
    return Box(name, *corners, bool(annotation.iscrowd or annotation.ignore), annotation.track_id)
