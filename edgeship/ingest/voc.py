"""Pascal VOC: one XML file per image, and optional lists of the splits."""

import math
import re
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import parse

from edgeship.errors import EdgeshipError
from edgeship.ingest.files import DataFiles
from edgeship.ingest.labels import Box, Findings, LabelledImage
from edgeship.ingest.splits import SPLIT_NAMES

LARGEST_XML = 32 << 20
CORNERS = ("xmin", "ymin", "xmax", "ymax")
DONT_CARE = re.compile(r"don'?t[ _-]?care", re.IGNORECASE)
FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read_voc(files: DataFiles, findings: Findings) -> list[LabelledImage]:
    listed = _listed_splits(files, findings)
    images = []
    for path in files.with_suffix(".xml"):
        try:
            if image := _read_annotation(path, files):
                names = (path.stem.casefold(), image.image.name.casefold())
                image.split = next((listed[name] for name in names if name in listed), None)
                images.append(image)
        except (EdgeshipError, ParseError, DefusedXmlException, LookupError, ValueError) as error:
            findings.problems.append(f"{files.name(path)}: {error}")
    return images


def _read_annotation(path: Path, files: DataFiles) -> LabelledImage | None:
    if path.stat().st_size > LARGEST_XML:
        raise EdgeshipError(f"is over {LARGEST_XML >> 20} MB, too large for the labels of one image.")
    root = parse(path).getroot()
    if root is None or root.tag.lower() != "annotation":
        return None
    for element in root.iter():
        element.tag = element.tag.lower()
    matches = files.images_for(path, _text(root, "filename"))
    if not matches:
        raise EdgeshipError(
            f"its image {_text(root, 'filename') or path.stem} is not here. Add it or remove the labels."
        )
    if len(matches) > 1:
        raise EdgeshipError(f"could belong to {' or '.join(map(files.name, matches))}. Rename one of them.")
    height, width = (round(_number(root, f"size/{side}", default="0")) for side in ("height", "width"))
    # Only direct children: the <part> boxes inside an object are not objects.
    boxes = [_read_box(element, number) for number, element in enumerate(root.findall("object"), 1)]
    return LabelledImage(matches[0], files.name(path), boxes, (height, width) if height and width else None)


def _read_box(element: Element, number: int) -> Box:
    name, difficult = _text(element, "name"), _text(element, "difficult")
    if not name:
        raise EdgeshipError(f"object {number} has no <name>. Give it its class.")
    if difficult.lower() not in FLAGS:
        raise EdgeshipError(f"object {number} has <difficult> {difficult!r}, but it must be 0 or 1.")
    x0, y0, x1, y1 = (_number(element, f"bndbox/{corner}") for corner in CORNERS)
    if DONT_CARE.fullmatch(name):
        return Box(None, (x0, y0, x1, y1), ignored=True)
    return Box(name, (x0, y0, x1, y1), ignored=FLAGS[difficult.lower()])


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _number(element: Element, path: str, default: str = "") -> float:
    text = _text(element, path) or default
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise EdgeshipError(f"<{path}> is {text!r}, but must be a number such as 12 or 12.5.")


def _listed_splits(files: DataFiles, findings: Findings) -> dict[str, str]:
    """By image name, from ImageSets/Main/train.txt and its siblings."""
    lists = [path for path in files.with_suffix(".txt") if path.stem.lower() in SPLIT_NAMES]
    main = [path for path in lists if path.parent.name.lower() == "main"]
    listed: dict[str, str] = {}
    # An image listed twice goes to the later of train, val and test, so that it is never trained on.
    for path in sorted(main or lists, key=lambda path: list(SPLIT_NAMES).index(path.stem.lower())):
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError:
            findings.problems.append(f"{files.name(path)}: is not UTF-8 text. Save it as UTF-8.")
            continue
        listed |= {PureWindowsPath(line.strip()).name.casefold(): SPLIT_NAMES[path.stem.lower()] for line in lines}
    return listed
