"""CSV with one row per box, as scripts write it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from edgeship.errors import EdgeshipError
from edgeship.formats.images import IMAGE_SUFFIXES
from edgeship.formats.text import decode
from edgeship.ingest.files import LARGEST_DATASET_LABELS
from edgeship.ingest.labels import Box, LabelledImage, class_name, flag, number
from edgeship.ingest.names import name_of, split_in_name, suffix_of
from edgeship.ingest.readers.reading import Reading

Columns = dict[str, int]
# Without spaces and punctuation, and the preferred heading first.
HEADINGS = {
    "image": "filename file imagename imagepath imagefile filepath image path imgname imgpath img imageid frame",
    "class": "classname labelname categoryname class label category name classid labelid categoryid type",
    "left": "xmin x1 left xtl x bboxx bbleft",
    "top": "ymin y1 top ytl y bboxy bbtop",
    "right": "xmax x2 right xbr",
    "bottom": "ymax y2 bottom ybr",
    "centre x": "xcenter xcentre centerx cx xc",
    "centre y": "ycenter ycentre centery cy yc",
    "box width": "bboxwidth boxwidth bbwidth bboxw w",
    "box height": "bboxheight boxheight bbheight bboxh h",
    "image width": "imagewidth imgwidth",
    "image height": "imageheight imgheight",
    "width": "width",
    "height": "height",
    "ignored": "iscrowd isgroupof difficult ignore ignored",
    "split": "split subset set",
    "score": "score",
}
LAYOUTS = (
    ("left", "top", "right", "bottom"),
    ("left", "top", "box width", "box height"),
    ("centre x", "centre y", "box width", "box height"),
)
WITHOUT_HEADER = {"image": 0, "left": 1, "top": 2, "right": 3, "bottom": 4, "class": 5}
"""keras-retinanet's columns."""
HEADERLESS_ROW = re.compile(r"([-0-9.,]+\|){4}[^|0-9][^|]*")
ROWS_ABOVE_HEADER = 30
THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]?,[0-9]{3}")


def read_table(reading: Reading, name: str) -> list[LabelledImage] | None:
    text = decode(reading.files.read(name, LARGEST_DATASET_LABELS))
    if not (found := _find_header(text)):
        return None
    separator, header_line, columns = found
    if "score" in columns:
        reading.findings.note("tables with a score column hold predictions, and were passed over", name)
        return []
    layout = next((each for each in LAYOUTS if columns.keys() >= set(each)), None)
    if layout is None or "class" not in columns:
        missing = "class" if layout else "xmin, ymin, xmax and ymax, or x, y, width and height"
        raise EdgeshipError(f"the header in line {header_line} lacks {missing}. Name those columns.")
    images: dict[str, LabelledImage] = {}
    header = None
    for line, cells in _rows(text, separator):
        header = cells if line == header_line else header
        if line > header_line and cells != header:  # Joined files repeat their header.
            row = {key: cells[at] if at < len(cells) else "" for key, at in columns.items()}
            try:
                _add_row(row, layout, separator, images, reading, name)
            except EdgeshipError as error:
                reading.findings.problem(name, error, line)
    corners = (value for image in images.values() for box in image.boxes for value in box[1:5])
    if max(corners, default=2) < 1.5:  # No one labels objects of one pixel in the corner of each image.
        for image in images.values():
            image.relative = True
    return list(images.values())


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield rows.line_num, cells
    except csv.Error as error:
        raise EdgeshipError(f"is not valid CSV at line {rows.line_num}: {error}.") from None


def _find_header(text: str) -> tuple[str, int, Columns] | None:
    for separator in ",;\t|":
        for line, cells in islice(_rows(text[: 1 << 16], separator), ROWS_ABOVE_HEADER):
            if "image" in (columns := _columns(cells)) and columns.keys() & {"left", "top", "centre x"}:
                # A plain `width` is the box's only if nothing else says where the box ends.
                owner = "image" if columns.keys() & {"right", "box width"} else "box"
                sides = {f"{owner} {side}": columns[side] for side in ("width", "height") if side in columns}
                return separator, line, sides | columns
            if suffix_of(cells[0]) in IMAGE_SUFFIXES and HEADERLESS_ROW.fullmatch("|".join(cells[1:])):
                return separator, 0, WITHOUT_HEADER
    return None


def _columns(cells: list[str]) -> Columns:
    places = {re.sub(r"\(.*\)|[\W_]", "", cell.lower()): at for at, cell in reversed(list(enumerate(cells)))}
    found = {key: [places[name] for name in names.split() if name in places] for key, names in HEADINGS.items()}
    if "x0" in places and "y0" in places:  # Then x1 is the right edge.
        found |= {"right": found["left"], "bottom": found["top"], "left": [places["x0"]], "top": [places["y0"]]}
    if not found["image"] and "name" in places:
        found["image"] = [places["name"]]
    return {key: own[0] for key, own in found.items() if own}


def _add_row(
    row: dict[str, str],
    layout: tuple[str, ...],
    separator: str,
    images: dict[str, LabelledImage],
    reading: Reading,
    file: str,
) -> None:
    def value(key: str) -> float:
        if separator != ";" and THOUSANDS_OR_DECIMALS.fullmatch(row[key]):
            raise EdgeshipError(
                f"{row[key]} could have a decimal comma or a thousands separator. Save it with neither."
            )
        return number(row[key], f"the {key}")

    if not row["image"]:
        raise EdgeshipError("names no image. Repeat the image's name in each of its rows.")
    if (key := f"{row.get('split')}/{row['image']}") not in images:
        split = split_in_name(row.get("split") or name_of(file))
        size = (
            (value("image height"), value("image width"))
            if row.get("image height") and row.get("image width")
            else None
        )
        images[key] = LabelledImage(reading.finder.named(row["image"], file, split), file, [], size, split=split)
    if not any(row[key] for key in layout):  # An image with no objects.
        return
    x, y, third, fourth = map(value, layout)
    if layout[0] == "centre x":
        x, y = x - third / 2, y - fourth / 2
    corners = (x, y, third, fourth) if layout[2] == "right" else (x, y, x + third, y + fourth)
    images[key].boxes.append(Box(class_name(row["class"]), *corners, flag(row.get("ignored"), "the ignore column")))
