"""Writes small inputs, and reads back what was ingested."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgeship import EdgeshipError
from edgeship.formats.dataset import SPLITS, DatasetInfo
from edgeship.ingest.stage import ingest
from edgeship.settings import IngestSettings

CASES = Path(__file__).with_name("cases")
WIDTH, HEIGHT = 80, 60


@dataclass
class Stored:
    split: str
    entry: dict
    boxes: list
    ignored: list
    track_ids: list


def picture(seed):
    random = np.random.default_rng(list(hashlib.sha256(str(seed).encode()).digest()))
    return Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize((WIDTH, HEIGHT))


def write(data, files):
    """Each value is text, bytes, an image, a tree for JSON, or None for a picture unlike all others."""
    for name, content in files.items():
        (path := data / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, Image.Image):
            (content or picture(name)).save(path)
        else:
            text = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return data


def read_back(out):
    images = []
    for split in SPLITS:
        coco = json.loads((out / f"annotations/{split}.json").read_text())
        names = {category["id"]: category["name"] for category in coco["categories"]}
        stored = {image["id"]: Stored(split, image, [], [], []) for image in coco["images"]}
        for each in coco["annotations"]:
            (x, y, width, height), image = each["bbox"], stored[each["image_id"]]
            box = (names[each["category_id"]], x, y, round(x + width, 2), round(y + height, 2))
            (image.ignored if each["iscrowd"] else image.boxes).append(box)
            image.track_ids.append(each.get("track_id"))
        images += stored.values()
    return images


def ingested(root, files=None, data="", out="out", **settings):
    """By source name."""
    ingest(write(root / "data", files or {}) / data, IngestSettings(**settings), root / out)
    return {image.entry["source_name"]: image for image in read_back(root / out)}


def notes(root, words):
    (found,) = (own for kind, own in DatasetInfo.read(root / "out").notes.items() if words in kind)
    return found


def refusal(root, files=None, data="", **settings):
    with pytest.raises(EdgeshipError) as raised:
        ingested(root, files, data, **settings)
    assert [path.name for path in root.iterdir()] == ["data"], "It left something behind."
    return str(raised.value)
