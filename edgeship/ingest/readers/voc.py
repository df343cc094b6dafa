"""Pascal VOC: one XML file per image."""

import math
from typing import Any

from lxml import etree

from edgeship.errors import EdgeshipError
from edgeship.ingest.labels import Box, LabelledImage, class_name, flag, number
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.shapes import HULLS, Corners, polygon_hull, turned_box_hull

CORNERS = ("xmin", "ymin", "xmax", "ymax")
PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, remove_blank_text=True)


def read_voc(reading: Reading, name: str, content: bytes) -> LabelledImage:
    root = etree.fromstring(content.lstrip(), PARSER)
    fields, boxes = _children(root), []
    # Only direct children: the <part> boxes inside an object are not objects.
    for element in root:
        if str(element.tag).lower() == "object":
            try:
                boxes.append(_read_box(_children(element), reading, name))
            except EdgeshipError as error:
                reading.findings.problem(name, error, element.sourceline)
    size = _texts(fields.get("size", ()))
    height, width = (number(size.get(side) or 0, f"<{side}>") for side in ("height", "width"))
    image = reading.finder.beside(name, _text(fields, "filename") or _text(fields, "path"))
    return LabelledImage(image, name, boxes, (height, width) if size else None)


def _read_box(fields: dict[str, Any], reading: Reading, file: str) -> Box:
    corners, is_hull = _outline(fields)
    if is_hull:
        reading.findings.note(HULLS, file)
    return Box(class_name(_text(fields, "name")), *corners, flag(_text(fields, "difficult"), "<difficult>"))


def _outline(fields: dict[str, Any]) -> tuple[Corners, bool]:
    if "robndbox" in fields:  # From roLabelImg.
        x, y, width, height, angle = _numbers(fields["robndbox"], "cx", "cy", "w", "h", "angle")
        return turned_box_hull(
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle)
        ), True
    if "polygon" in fields and "bndbox" not in fields:
        points = fields["polygon"].iter()
        return polygon_hull([number(each.text, f"<{each.tag}>") for each in points if str(each.tag)[0] in "xy"]), True
    x0, y0, x1, y1 = _numbers(fields.get("bndbox", ()), *CORNERS)
    for attribute in map(_texts, fields.get("attributes", ())):  # From CVAT.
        if attribute.get("name") == "rotation" and (degrees := number(attribute.get("value"), "the rotation")):
            return turned_box_hull((x0, y0, x1, y1), degrees), True
    return (x0, y0, x1, y1), False


def _children(element: Any) -> dict[str, Any]:
    return {str(child.tag).lower(): child for child in element}


def _texts(element: Any) -> dict[str, str | None]:
    return {str(child.tag).lower(): child.text for child in element}


def _text(fields: dict[str, Any], tag: str) -> str:
    return (fields[tag].text or "").strip() if tag in fields else ""


def _numbers(element: Any, *tags: str) -> list[float]:
    texts = _texts(element)
    return [number(texts.get(tag), f"<{tag}>") for tag in tags]
