"""Label Studio's JSON and JSON-MIN exports. Only what a person submitted is a label."""

from typing import Any

import msgspec

from edgeship.errors import EdgeshipError
from edgeship.formats.images import IMAGE_SUFFIXES
from edgeship.ingest.labels import Box, LabelledImage, class_name, number
from edgeship.ingest.names import name_of, split_in_name, suffix_of
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.shapes import HULLS, NO_OUTLINE, Corners, ellipse_hull, polygon_hull, turned_box_hull

Entry = dict[str, Any]
PERCENT = 100


def read_label_studio(reading: Reading, name: str, content: bytes) -> list[LabelledImage] | None:
    tasks = msgspec.json.decode(content, type=list[msgspec.Raw])
    first = msgspec.json.decode(tasks[0]) if tasks else None
    if not isinstance(first, dict) or not first.keys() & {"data", "annotation_id"}:
        return None
    images = []
    for position, raw in enumerate(tasks, 1):
        try:
            images += _read_task(_in_full_form(msgspec.json.decode(raw)), reading, name)
        except EdgeshipError as error:
            reading.findings.problem(name, f"task {position}: {error}")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            reading.findings.problem(name, f"task {position} is not as Label Studio writes it ({error!r}).")
    return images


def _in_full_form(task: Entry) -> Entry:
    """JSON-MIN has a task's data and its one annotation's values side by side."""
    if "data" in task:
        return task
    values = [each for field in task.values() if isinstance(field, list) for each in field if isinstance(each, dict)]
    submitted = [{"result": [{**value, "value": value} for value in values]}] if task.get("annotation_id") else []
    return {"data": task, "annotations": submitted}


def _read_task(task: Entry, reading: Reading, file: str) -> list[LabelledImage]:
    texts = (value for value in task["data"].values() if isinstance(value, str))
    declared = next((text for text in texts if _names_an_image(text)), task["data"].get("image"))
    if not isinstance(declared, str):
        raise EdgeshipError("its data names no image. For video, export from CVAT or as MOT.")
    annotations = task.get("annotations") or task.get("completions") or []
    submitted = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not submitted:
        kind = "tasks that were skipped" if annotations else "tasks that no one has submitted"
        reading.findings.note(f"{kind} were left out, with any predictions", name_of(declared))
        return []
    image = reading.finder.named(declared, file)
    if len(submitted) > 1:
        reading.findings.note("tasks with several annotations kept the one marked as truth, or else the last", image)
    chosen = max(reversed(submitted), key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""))
    results = chosen.get("result") or []
    sizes = [(each["original_height"], each["original_width"]) for each in results if each.get("original_width")]
    size = (number(sizes[0][0], "original_height"), number(sizes[0][1], "original_width")) if sizes else None
    boxes = _read_boxes(results, size, reading, image)
    return [LabelledImage(image, file, boxes, size, relative=True, split=split_in_name(name_of(file)))]


def _names_an_image(text: str) -> bool:
    return any(suffix_of(part) in IMAGE_SUFFIXES for part in text.split("?"))


def _read_boxes(results: list[Entry], size: tuple[float, float] | None, reading: Reading, image: str) -> list[Box]:
    # A <Rectangle> beside <Labels> gives two results with one id.
    regions: dict[object, Entry] = {}
    for position, result in enumerate(results):
        regions.setdefault(result.get("id", position), {}).update(result.get("value", {}))
    boxes = []
    for value in regions.values():
        if (corners := _outline(value, size)) is None:
            if value.keys() & {"x", "rle", "vertices"}:
                reading.findings.note(NO_OUTLINE, image)
            continue
        if value.get("rotation") or "height" not in value:
            reading.findings.note(HULLS, image)
        names = [name for key, own in value.items() if key.endswith("labels") for name in own] or [None]
        boxes += [Box(class_name(name), *corners) for name in names]
    return boxes


def _outline(value: Entry, size: tuple[float, float] | None) -> Corners | None:
    """As fractions of the image. Shapes are turned in pixels, where angles are true."""
    degrees = number(value.get("rotation") or 0, "rotation")
    if degrees and not (size and all(size)):
        raise EdgeshipError("a turned shape has no original_width and original_height. Export it again.")
    height, width = size if size and all(size) else (1, 1)

    def point(x: str, y: str) -> tuple[float, float]:
        return number(value.get(x), x) * width / PERCENT, number(value.get(y), y) * height / PERCENT

    if "points" in value:
        return polygon_hull([number(each, "a point") / PERCENT for pair in value["points"] for each in pair])
    if "radiusX" in value:
        x0, y0, x1, y1 = ellipse_hull(*point("x", "y"), *point("radiusX", "radiusY"), degrees)
    elif "height" in value:
        (x, y), (across, down) = point("x", "y"), point("width", "height")
        x0, y0, x1, y1 = turned_box_hull((x, y, x + across, y + down), degrees, pivot=(x, y))
    else:
        return None
    return x0 / width, y0 / height, x1 / width, y1 / height
