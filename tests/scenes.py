"""Generated data so plain that a network learns it in seconds: red squares and blue discs."""

from xml.sax.saxutils import escape

import cv2
import numpy as np

from edgeship.formats.images import encode_jpeg

COLOURS = {"disc": (30, 60, 230), "square": (230, 50, 30)}
SIZE = (128, 160)


def scene(seed, names=tuple(COLOURS)):
    random = np.random.default_rng(seed)
    rgb = cv2.resize(random.integers(90, 170, (6, 8, 3), np.uint8), SIZE[::-1])
    boxes = []
    for place, cell in enumerate(random.permutation(4)[:3]):
        name, half = names[(seed + place) % len(names)], int(random.integers(10, 20))
        x, y = (np.array([cell % 2 * 80 + 40, cell // 2 * 64 + 32]) + random.integers(-10, 11, 2)).tolist()
        if name == "disc":
            cv2.circle(rgb, (x, y), half, COLOURS[name], cv2.FILLED)
        else:
            cv2.rectangle(rgb, (x - half, y - half), (x + half, y + half), COLOURS.get(name, (40, 220, 40)), cv2.FILLED)
        boxes.append((name, x - half, y - half, x + half + 1, y + half + 1))
    return rgb, boxes


def voc_xml(boxes, header=""):
    """A box is (name, xmin, ymin, xmax, ymax), and may end in more XML for its object."""
    objects = "".join(
        f"<object><name>{escape(name)}</name>{''.join(more)}"
        f"<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1, *more in boxes
    )
    return f"<annotation>{header}{objects}</annotation>"


def write_scenes(folder, names=tuple(COLOURS)):
    for seed, split in enumerate(["train"] * 48 + ["val"] * 12 + ["test"] * 16):
        rgb, boxes = scene(seed, names)
        (folder / split).mkdir(parents=True, exist_ok=True)
        (folder / split / f"{seed}.jpg").write_bytes(encode_jpeg(rgb, 95))
        (folder / split / f"{seed}.xml").write_text(voc_xml(boxes), encoding="utf-8")
    return folder
