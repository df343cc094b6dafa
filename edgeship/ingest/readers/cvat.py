"""CVAT's XML 1.1, for images and for video. It is read as a stream, since a parsed tree is ten times the file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

from lxml import etree

from edgeship.errors import EdgeshipError
from edgeship.ingest.labels import Box, LabelledImage, class_name, flag, number, whole_number
from edgeship.ingest.names import folder_of, name_of, split_in_name
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.shapes import HULLS, NO_OUTLINE, Corners, ellipse_hull, polygon_hull, turned_box_hull

IGNORING_ATTRIBUTES = {"crowd", "difficult", "ignore", "ignored", "is_crowd", "iscrowd"}
META_TAGS = {"name", "source", "subset", "start_frame", "stop_frame", "frame_filter", "height", "width"}


def read_cvat(reading: Reading, name: str, file: IO[bytes]) -> list[LabelledImage]:
    images: list[LabelledImage] = []
    boxes: list[Box] = []
    meta: dict[str, str] = {}
    tracked: dict[int, list[Box]] = defaultdict(list)
    tasks = set()
    for element, parent in _ended_elements(file):
        try:
            if element.tag == "attribute" and element.get("name", "").lower() in IGNORING_ATTRIBUTES:
                parent.set("ignored", str(flag(element.text, element.get("name"))))
            elif element.tag in META_TAGS and parent.tag in ("task", "job", "meta", "original_size"):
                meta.setdefault(element.tag, (element.text or "").strip())
            elif element.tag == "image":
                own, boxes = boxes, []
                images.append(_image(element, own, reading, name))
            elif parent.tag == "image" and element.tag != "tag":
                boxes += _shape(element, element, reading, name)
            elif parent.tag == "track" and element.tag != "attribute":
                tasks.add(parent.get("task_id"))
                tracked[whole_number(element.get("frame"), "frame")] += _shape(element, parent, reading, name)
        except EdgeshipError as error:
            reading.findings.problem(name, error, element.sourceline)
    if len(tasks) > 1:
        raise EdgeshipError("holds the tracks of several tasks, whose frames share names. Export each task alone.")
    return images + (_frames(tracked, meta, reading, name) if tracked else [])


def _ended_elements(file: IO[bytes]) -> Iterator[tuple[Any, Any]]:
    for _, element in etree.iterparse(file, resolve_entities=False, remove_comments=True, remove_pis=True):
        if (parent := element.getparent()) is not None:
            yield element, parent
            # The parser still holds this element, so its forerunners go instead.
            del parent[: parent.index(element)]


def _image(element: Any, boxes: list[Box], reading: Reading, file: str) -> LabelledImage:
    split = split_in_name(element.get("subset", "")) or split_in_name(name_of(file))
    image = reading.finder.named(element.get("name", ""), file, split)
    return LabelledImage(image, file, boxes, _size(element), split=split)


def _size(fields: Any) -> tuple[float, float] | None:
    if fields.get("height") and fields.get("width"):
        return number(fields.get("height"), "height"), number(fields.get("width"), "width")
    return None


def _shape(shape: Any, owner: Any, reading: Reading, file: str) -> list[Box]:
    if flag(shape.get("outside"), "outside"):
        reading.findings.note("boxes marked as out of view were left out", file)
        return []
    if (corners := _outline(shape)) is None:
        reading.findings.note(NO_OUTLINE, file)
        return []
    if shape.tag != "box" or number(shape.get("rotation", 0), "rotation"):
        reading.findings.note(HULLS, file)
    track_id = None if owner is shape else whole_number(owner.get("id"), "the track's id")
    return [Box(class_name(owner.get("label")), *corners, shape.get("ignored") == "True", track_id)]


def _outline(shape: Any) -> Corners | None:
    def values(*names: str) -> Any:
        return tuple(number(shape.get(name), name) for name in names)

    degrees = number(shape.get("rotation", 0), "rotation")
    match shape.tag:
        case "box":
            corners = values("xtl", "ytl", "xbr", "ybr")
            return turned_box_hull(corners, degrees) if degrees else corners
        case "polygon":
            return polygon_hull([number(each, "a point") for each in re.split("[,;]", shape.get("points", ""))])
        case "ellipse":
            x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
            return ellipse_hull(x, y, radius_x, radius_y, degrees)
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return left, top, left + width, top + height
    return None


def _frames(tracked: dict[int, list[Box]], meta: dict[str, str], reading: Reading, file: str) -> list[LabelledImage]:
    """Every frame of the task was seen by whoever labelled it, so one with no box is background."""
    first, last = (whole_number(meta.get(tag) or 0, tag) for tag in ("start_frame", "stop_frame"))
    step = whole_number(meta.get("frame_filter", "").removeprefix("step=") or 1, "frame_filter")
    seen = range(first, last + 1, max(1, step))
    videos = reading.videos_in(folder_of(file))
    videos = [video for video in videos if name_of(video) == meta.get("source")] or videos
    if len(videos) == 1:
        paths = {frame - 1: path for frame, path in reading.frames_of(videos[0]).items()}
    else:
        shown = (frame for frame in seen[: len(reading.finder.images)] if reading.finder.has(f"frame_{frame:06}"))
        paths = {frame: reading.finder.named(f"frame_{frame:06}", file) for frame in sorted({*tracked, *shown})}
    if missing := tracked.keys() - paths.keys():
        raise EdgeshipError(f"labels frame {min(missing)}, but {videos[0]} has only {len(paths)} frames.")
    return [
        LabelledImage(
            path,
            file,
            tracked.get(frame, []),
            _size(meta),
            split=split_in_name(meta.get("subset", "")),
            video=f"{folder_of(file)}/{meta.get('name') or name_of(file)}".lstrip("/"),
            frame=frame,
            source_name=f"{videos[0]}#{frame}" if len(videos) == 1 else None,
        )
        for frame, path in paths.items()
        if frame in seen or frame in tracked
    ]
