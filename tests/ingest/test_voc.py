import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeship import EdgeshipError
from edgeship.formats.dataset import SPLITS, Dataset
from edgeship.formats.folders import folder_digest
from edgeship.formats.images import read_rgb
from edgeship.ingest.sample import generate_sample
from edgeship.ingest.stage import ingest
from edgeship.settings import IngestSettings
from tests.scenes import voc_xml

CAR = ("car", 10, 20, 50, 44)


def labelled(data, name, boxes=(CAR,), header=""):
    (data / name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 60)).save(data / f"{name}.jpg")
    (data / f"{name}.xml").write_text(voc_xml(boxes, header))


def ingested(root):
    """By source name: the split, and each box as (class, bbox, iscrowd)."""
    ingest(root / "data", IngestSettings(), root / "out")
    found = {}
    for split in SPLITS:
        coco = json.loads((root / f"out/annotations/{split}.json").read_text())
        names = {category["id"]: category["name"] for category in coco["categories"]}
        for image in coco["images"]:
            own = (each for each in coco["annotations"] if each["image_id"] == image["id"])
            found[image["source_name"]] = (
                split,
                [(names[each["category_id"]], each["bbox"], each["iscrowd"]) for each in own],
            )
    return found


def test_listed_splits_are_kept_and_the_input_is_untouched(tmp_path):
    for name in "abc":
        labelled(tmp_path / "data", name)
    (lists := tmp_path / "data/ImageSets/Main").mkdir(parents=True)
    for split, text in {"trainval": "a\nb\n", "train": "a\n", "val": "\ufeffB\r\n\r\n", "test": "c.jpg"}.items():
        (lists / f"{split}.txt").write_text(text)
    before = folder_digest(tmp_path / "data")
    box = [("car", [10, 20, 40, 24], 0)]
    assert ingested(tmp_path) == {"a.jpg": ("train", box), "b.jpg": ("val", box), "c.jpg": ("test", box)}
    assert folder_digest(tmp_path / "data") == before


def test_adding_images_moves_no_old_one(tmp_path):
    def splits(count):
        for number in range(count):
            labelled(tmp_path / "data", f"{number}")
        return {name: split for name, (split, _) in ingested(tmp_path).items()}

    few = splits(30)
    assert set(few.values()) == set(SPLITS)
    assert few.items() <= splits(45).items()


def test_difficult_and_dont_care_boxes_are_ignored_regions(tmp_path):
    labelled(
        tmp_path / "data", "a", [CAR, ("bus", 1, 1, 9, 9), (*CAR, "<difficult>1</difficult>"), ("DontCare", 0, 0, 5, 5)]
    )
    ignored = [(name, bbox) for name, bbox, crowd in ingested(tmp_path)["a.jpg"][1] if crowd]
    assert ignored == [("car", [10, 20, 40, 24]), ("bus", [0, 0, 5, 5]), ("car", [0, 0, 5, 5])]


@given(st.tuples(*[st.integers(-400, 1200).map(lambda tenths: tenths / 10)] * 4))
def test_any_corners_give_the_part_of_the_box_in_the_image_and_every_change_is_counted(corners):
    with tempfile.TemporaryDirectory() as scratch:
        labelled(Path(scratch, "data"), "a", [CAR, ("car", *corners)])
        boxes = [bbox for _, bbox, _ in ingested(Path(scratch))["a.jpg"][1]][1:]
        repairs = Dataset(Path(scratch, "out")).info.repairs
    (x0, x1), (y0, y1) = np.clip(sorted(corners[::2]), 0, 80), np.clip(sorted(corners[1::2]), 0, 60)
    assert boxes == ([pytest.approx([x0, y0, x1 - x0, y1 - y0])] if x1 > x0 and y1 > y0 else [])
    assert bool(repairs) == (not boxes or (x0, y0, x1, y1) != corners)


def test_a_turned_image_is_stored_upright(tmp_path):
    labelled(tmp_path / "data", "train/a")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 80)).save(tmp_path / "data/train/a.jpg", exif=exif)
    ingested(tmp_path)
    (stored,) = (tmp_path / "out/images").iterdir()
    assert Image.open(stored).size == (80, 60) == read_rgb(stored).shape[1::-1]


def test_every_problem_is_listed_at_once_and_nothing_is_written(tmp_path):
    data = tmp_path / "data"
    for name in ("good", "cut", "imageless", "noise", "entities"):
        labelled(data, name)
    labelled(data, "words", [("car", "ten", 1, 5, 5)])
    labelled(data, "resized", header="<size><width>160</width><height>120</height></size>")
    (data / "cut.xml").write_text("<annotation><object>")
    (data / "imageless.jpg").unlink()
    (data / "noise.jpg").write_bytes(b"no image")
    (data / "entities.xml").write_text('<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>')
    with pytest.raises(EdgeshipError) as raised:
        ingested(tmp_path)
    named = [line.split(".xml")[0].strip() for line in str(raised.value).splitlines()[1:]]
    assert named == ["cut", "entities", "imageless", "noise", "resized", "words"]
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_the_sample_is_the_same_each_time_and_is_called_generated(tmp_path):
    for name in ("data", "again"):
        generate_sample(tmp_path / name, images=12)
    assert folder_digest(tmp_path / "data") == folder_digest(tmp_path / "again")
    assert len(ingested(tmp_path)) == 12
    assert Dataset(tmp_path / "out").info.generated
