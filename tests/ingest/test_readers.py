"""Other inputs of the kinds in cases/. Unless a test says otherwise, a.jpg has a car at (8, 12, 40, 42)."""

import io
import json
import tempfile
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeship import EdgeshipError
from edgeship.formats.dataset import Dataset
from edgeship.formats.images import read_rgb
from edgeship.ingest.shapes import ellipse_hull, turned_box_hull
from tests.ingest.support import CASES, HEIGHT, WIDTH, ingested, notes, picture, refusal, write
from tests.scenes import voc_xml

CAR = ("car", 8, 12, 40, 42)
YOLO_CAR = "0 0.3 0.45 0.4 0.5\n"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax"


def coco(image=(), annotation=(), category=()):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT, **dict(image)}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [8, 12, 32, 30], **dict(annotation)}],
        "categories": [{"id": 1, "name": "car", **dict(category)}],
    }


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="80" height="60">{shape}</image></annotations>'


def studio(*values, url="a.jpg", **more):
    results = [{"id": "r", "original_width": WIDTH, "original_height": HEIGHT, "value": value} for value in values]
    return [{"data": {"image": url}, "annotations": [{"result": results}], **more}]


PERCENTS = {"x": 10, "y": 20, "width": 40, "height": 50}
STUDIO_CAR = {**PERCENTS, "rectanglelabels": ["car"]}
SAME_CAR = {
    "coco, ids as strings": {"l.json": coco({"id": "1"}, {"category_id": "1", "bbox": ["8", "12", "32", "30"]})},
    "coco, windows path": {"l.json": coco({"file_name": "C:\\Users\\me\\imgs\\A.JPG"})},
    "coco, other extension": {"l.json": coco({"file_name": "old/a.png"})},
    "coco, size zero": {"l.json": coco({"width": 0, "height": 0})},
    "coco, polygon only": {"l.json": coco((), {"bbox": [], "segmentation": [[8, 12, 40, 20, 20, 42]]})},
    "coco, negative size": {"l.json": coco((), {"bbox": [40, 42, -32, -30]})},
    "coco, turned in CVAT": {"l.json": coco((), {"bbox": [9, 11, 30, 32], "attributes": {"rotation": 90}})},
    "coco, utf-16": {"l.json": json.dumps(coco()).encode("utf-16")},
    "coco, beside other JSON": {"l.json": coco(), "notes.json": "{", "found.json": [{"image_id": 1, "score": 1}]},
    "voc, upper case": {"a.XML": voc_xml([CAR]).replace("object", "OBJECT")},
    "voc, decimal comma": {"a.xml": voc_xml([("car", "8,0", "12,0", 40, 42)])},
    "voc, renamed labels": {"b.xml": voc_xml([CAR], "<filename>D:\\old\\a.jpg</filename>")},
    "voc and the CSV made of it": {"a.xml": voc_xml([CAR]), "l.csv": f"{HEADER}\na.jpg,80,60,car,9,13,40,42"},
    "yolo, darknet": {"a.txt": YOLO_CAR, "obj.names": "\ufeffcar\r\n\r\n", "train.txt": "data/obj/a.jpg"},
    "yolo, polygon": {"a.txt": "0 0.1 0.2 0.5 0.3 0.3 0.7", "classes.txt": "car"},
    "yolo, pose": {"a.txt": "0 0.3 0.45 0.4 0.5 0.1 0.1 2", "d.yaml": "kpt_shape: [1, 3]\nnames: [car]"},
    "yolo, commas": {"a.txt": "0.0,0.3,0.45,0.4,0.5", "d.yml": "names: {'0': car}".encode("utf-16")},
    "yolo, decimal commas": {"a.txt": "0\t0,3\t0,45\t0,4\t0,5", "classes.txt": "car", "README.txt": "1 2 3 4 5"},
    "csv, spreadsheet": {
        "l.csv": "\ufeffsep=;\r\nLabels;;\r\n;;\r\nFile Name;Class;X Min;Y Min;X Max;Y Max\r\n\r\n"
        "a.jpg;car;8,0;12;40;42;"
    },
    "csv, unicode text": {"l.tsv": f"{HEADER}\na.jpg,80,60,car,8,12,40,42".replace(",", "\t").encode("utf-16")},
    "csv, sizes": {"l.csv": "image,label,x,y,width,height\na.jpg,car,8,12,32,30"},
    "csv, centres": {"l.csv": "image,label,x_center,y_center,w,h\na,car,0.3,0.45,0.4,0.5"},
    "csv, x0": {"l.csv": "image,label,x0,y0,x1,y1\na.jpg,car,8,12,40,42"},
    "csv, no header": {"l.csv": "imgs/a.jpg,8,12,40,42,car"},
    "cvat, polygon": {"l.xml": cvat('<polygon label="car" points="8,12;40,20;20,42"/><tag label="day"/>')},
    "cvat, turned": {"l.xml": cvat('<box label="car" xtl="9" ytl="11" xbr="39" ybr="43" rotation="90"/>')},
    "cvat, ellipse": {"l.xml": cvat('<ellipse label="car" cx="24" cy="27" rx="16" ry="15"/><points points="1,1"/>')},
    "studio, upload": {"l.json": studio(STUDIO_CAR, url="/data/upload/3/5c1e77ab-a.jpg")},
    "studio, signed URL": {"l.json": studio(STUDIO_CAR, url="https://store.test/my%20set/a.jpg?Signature=a/b.c")},
    "studio, separate labels": {"l.json": studio(PERCENTS, {**PERCENTS, "labels": ["car"]})},
    "studio, polygon": {"l.json": studio({"points": [[10, 20], [50, 30], [20, 70]], "polygonlabels": ["car"]})},
    "studio, predictions": {
        "l.json": studio(STUDIO_CAR, predictions=[{"result": [{"value": {**STUDIO_CAR, "x": 0}}]}])
    },
    "studio, JSON-MIN": {"l.json": [{"image": "a.jpg", "annotation_id": 1, "label": [STUDIO_CAR]}]},
    "mot, spreadsheet": {"gt.txt": 'sep=;\nframe;id\n"1";"1";"9,0";13;32;30;1;1;1', "labels.txt": "car"},
    "coco, whole numbers with a point": {"l.json": coco({"id": 1.0}, {"iscrowd": 0.0})},
    "kitti": {"a.txt": "car 0 0 0 8 12 40 42 0 0 0 0 0 0 0", "calib/a.txt": "P0:" + " 0" * 12},
}


@pytest.mark.parametrize("case", SAME_CAR)
def test_the_same_box_however_it_was_saved(case, tmp_path):
    found = ingested(tmp_path, {"a.jpg": None, **SAME_CAR[case]})
    assert found.keys() == {"a.jpg"}
    assert found["a.jpg"].boxes == [pytest.approx(CAR, abs=1 if "CSV made" in case else 0.01)]


@pytest.mark.parametrize("name", ["no", "null", "007", "1.50", "NA", "True"])
def test_a_class_that_looks_like_something_else_keeps_its_name(name, tmp_path):
    files = {"y/a.jpg": None, "y/a.txt": YOLO_CAR, "y/data.yaml": f"names:\n  - {name}", "b.jpg": None}
    found = ingested(tmp_path, files | {"l.csv": f"{HEADER}\nb.jpg,80,60,{name},8,12,40,42"})
    assert [image.boxes[0][0] for image in found.values()] == [name, name]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"l.json": json.dumps(coco(), indent=1)[:-30]}, "l.json: is not valid JSON at line"),
        ({"l.json": coco((), {"category_id": 4})}, "category_id 4, which no category has"),
        ({"l.json": coco((), {"image_id": 4})}, "image_id 4, which no image has"),
        ({"l.json": coco((), {"bbox": [1, 2, 3]})}, "must be [x, y, width, height]"),
        ({"l.json": coco((), {"bbox": [0.1, 0.2, 0.4, 0.5]})}, "fractions of the image"),
        ({"l.json": coco({"file_name": "b.jpg"})}, "the image b.jpg is not here"),
        ({"l.json": '{"categories": [], "info": ' + "[" * 100_000}, "l.json: is n"),
        ({"l.json": coco(), "a.xml": voc_xml([("car", 1, 1, 9, 9)])}, "labels a.jpg unlike l.json"),
        ({"l/l.json": coco({"file_name": "b.jpg"}), "x/b.jpg": None, "y/b.jpg": None}, "could be x/b.jpg or y/b.jpg"),
        ({"a.txt": YOLO_CAR + "0 0.3 0.45 0.4 0.5 0.9"}, "a.txt line 2: has 6 values"),
        ({"train.json": coco(), "val.json": ""}, "val.json: is not valid JSON"),
        ({"a.txt": "0 0.3 0.45"}, "a.txt line 1: has 3 values"),
        ({"a.txt": "0 24 27 32 30"}, "fractions of the image"),
        ({"a.txt": YOLO_CAR, "classes.txt": "car", "data.yaml": "names: [bus]"}, "names the classes unlike"),
        ({"l.csv": f"{HEADER}\n\na.jpg,80,60,car,ten,12,40,42"}, "l.csv line 3: the left is 'ten'"),
        ({"l.csv": f'{HEADER}\na.jpg,80,60,car,"1,234",12,40,42'}, "thousands separator"),
        ({"l.csv": f"{HEADER}\na.jpg,80,60,Müll,8,12,40,42".encode("cp1252")}, "l.csv: line 2 is not UTF-8"),
        ({"l.csv": f"{HEADER},score\na.jpg,80,60,car,8,12,40,42,0.9"}, "hold predictions"),
        ({"a.xml": voc_xml([CAR, ("car", "nan", 1, 5, 5)]).replace("<object>", "\n<object>")}, "a.xml line 3: <xmin>"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b SYSTEM "a.jpg">]><annotation>&b;</annotation>'}, "XML entities"),
        ({"a.xml": "<annotation>" + "<a>" * 5000}, "a.xml: is not valid XML"),
        ({"l.xml": "<annotations>" + "<a>" * 5000}, "l.xml: is not valid XML"),
        ({"gt/gt.txt": "2,1,9,13,32,30,1,1,1"}, "labels frame 2, which is not among the 1 here"),
        ({"a.record": b"no record at all, but long enough"}, "a.record: is cut short or damaged"),
        ({"l.json": [{"data": {"image": "a.jpg"}, "predictions": [{"result": []}]}]}, "no one has submitted"),
    ],
)
def test_a_broken_or_ambiguous_input_is_named_with_its_cause(files, message, tmp_path):
    assert message in refusal(tmp_path, {"a.jpg": None, **files})


def test_every_problem_is_listed_at_once(tmp_path):
    picture(0).save(whole := io.BytesIO(), "JPEG")
    files = {f"{name}.xml": voc_xml([CAR]) for name in ("good", "imageless", "noise", "cut")}
    files |= {"good.jpg": None, "noise.jpg": b"no image", "cut.jpg": whole.getvalue()[:-300]}
    files |= {"open.xml": "<annotation><object>", "open.jpg": None}
    named = {line.split(":")[0].strip() for line in refusal(tmp_path, files).splitlines()[1:]}
    assert named == {"cut.jpg", "imageless.xml", "noise.jpg", "open.xml"}


@pytest.mark.parametrize(
    "case",
    ["clean-coco", "clean-csv", "clean-cvat", "clean-label-studio", "clean-voc", "clean-yolo", "mot-ignored-rows"],
)
@given(st.data())
def test_damage_to_a_label_file_never_gives_a_traceback(case, data):
    source = CASES / case / "input"
    files = {str(path.relative_to(source)): path.read_bytes() for path in sorted(source.rglob("*.*"))}
    name = data.draw(st.sampled_from([name for name in files if not name.endswith(".jpg")]))
    start = data.draw(st.integers(0, len(files[name])))
    patch = data.draw(
        st.sampled_from([b"", b"-", b"e999", b"null", b"[]", b'"', b"\0", b"\n", b"<", b"\xff", b"9" * 30])
    )
    files[name] = files[name][:start] + patch + files[name][start + data.draw(st.integers(0, 6)) :]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            boxes = [box for image in ingested(Path(scratch), files).values() for box in image.boxes]
        except EdgeshipError:
            assert not Path(scratch, "out").exists()
        else:
            assert all(0 <= x0 < x1 <= 96 and 0 <= y0 < y1 <= 72 for _, x0, y0, x1, y1 in boxes)


@given(st.tuples(*[st.integers(-400, 1200).map(lambda tenths: tenths / 10)] * 4))
def test_any_corners_give_the_part_of_the_box_in_the_image_and_every_change_is_counted(corners):
    with tempfile.TemporaryDirectory() as scratch:
        boxes = ingested(Path(scratch), {"a.jpg": None, "a.xml": voc_xml([CAR, ("bus", *corners)])})["a.jpg"].boxes[1:]
        noted = Dataset(Path(scratch, "out")).info.notes
    (x0, x1), (y0, y1) = np.clip(sorted(corners[::2]), 0, WIDTH), np.clip(sorted(corners[1::2]), 0, HEIGHT)
    assert boxes == ([pytest.approx(("bus", x0, y0, x1, y1))] if x1 > x0 and y1 > y0 else [])
    assert bool(noted) == (not boxes or (x0, y0, x1, y1) != corners)


@given(st.floats(1, 50), st.floats(1, 50), st.floats(-360, 360))
def test_hulls_are_those_of_opencvs_shapes(width, height, degrees):
    corners = cv2.boxPoints(((0, 0), (2 * width, 2 * height), degrees))
    assert turned_box_hull((-width, -height, width, height), degrees) == pytest.approx(
        [*corners.min(0), *corners.max(0)], abs=1e-3
    )
    outline = cv2.ellipse2Poly((0, 0), (round(1000 * width), round(1000 * height)), round(degrees), 0, 360, 1) / 1000
    assert ellipse_hull(0, 0, width, height, round(degrees)) == pytest.approx(
        [*outline.min(0), *outline.max(0)], abs=0.02
    )


def test_a_label_file_finds_images_in_the_folder_above_and_is_read_alone(tmp_path):
    files = {"images/a.jpg": None, "labels/right.json": coco(), "labels/old.json": coco(category={"name": "bus"})}
    assert ingested(tmp_path, files, "labels/right.json")["a.jpg"].boxes == [CAR]


def test_names_and_splits_of_a_roboflow_export_with_stale_paths(tmp_path):
    files = {
        "data.yaml": "path: D:\\sets\ntrain: ../fit/images\nval: ..\\check\\images\ntest: ../later/images\nnames: [car]"
    }
    files |= {f"{folder}/images/{folder}.jpg": None for folder in ("fit", "check", "later")}
    found = ingested(
        tmp_path, files | {f"{folder}/labels/{folder}.txt": YOLO_CAR for folder in ("fit", "check")}, test_share=1e-9
    )
    assert {name: image.split for name, image in found.items()} == {"fit.jpg": "train", "check.jpg": "val"}
    assert notes(tmp_path, "with no labels were") == {"later/images/later.jpg": 1}


@pytest.mark.parametrize(("choice", "box"), [("rescale", (4, 6, 20, 21)), ("keep", CAR[1:])])
def test_a_wrong_size_can_be_settled_in_the_settings(choice, box, tmp_path):
    files = {"a.jpg": None, "l.json": coco({"width": 160, "height": 120})}
    assert ingested(tmp_path, files, wrong_sizes=choice)["a.jpg"].boxes == [("car", *box)]


def test_classes_are_renamed_merged_dropped_and_ignored(tmp_path):
    files = {
        "train/a.jpg": None,
        "train/a.xml": voc_xml([(name, at, 1, 50, 50) for at, name in enumerate(["car", "7", "dog", "crowd", "bus"])]),
    }
    assert "ingest.drop names cat, but" in refusal(tmp_path, files, drop="cat")
    settings = {
        "rename": {"car": "vehicle", 7: "vehicle"},
        "drop": "dog",
        "ignore": ["crowd"],
        "val_share": 1e-9,
        "test_share": 1e-9,
    }
    image = ingested(tmp_path, **settings)["a.jpg"]
    assert ([box[0] for box in image.boxes], [box[0] for box in image.ignored]) == (
        ["vehicle", "vehicle", "bus"],
        ["crowd"],
    )
    dataset = Dataset(tmp_path / "out")
    (example,) = dataset.examples("train")
    assert (dataset.classes, example.class_ids[example.ignored].tolist()) == (("bus", "vehicle"), [0, 1])


def test_spellings_of_one_name_are_one_class_but_single_letters_are_not(tmp_path):
    names = ["Cafe\u0301", "café", "café", "CAFÉ", "A", "a"]
    found = ingested(
        tmp_path, {"a.jpg": None, "a.xml": voc_xml([(name, at, 1, 50, 50) for at, name in enumerate(names)])}
    )
    assert [box[0] for box in found["a.jpg"].boxes] == ["café"] * 4 + ["A", "a"]


def test_a_file_name_need_not_be_utf_8(tmp_path):
    picture(0).save(jpeg := io.BytesIO(), "JPEG")
    files = {"caf\udce9.jpg": jpeg.getvalue(), "caf\udce9.xml": voc_xml([CAR, CAR])}
    assert ingested(tmp_path, files).keys() == notes(tmp_path, "repeated").keys() == {"caf?.jpg"}


def test_a_thermal_images_sliver_of_16_bits_fills_the_range(tmp_path):
    kelvins = np.full((HEIGHT, WIDTH), 29_300, np.uint16)
    kelvins[12:42, 8:40] = 29_420
    image = ingested(tmp_path, {"a.tiff": Image.fromarray(kelvins), "a.xml": voc_xml([CAR])})["a.tiff"]
    assert np.unique(read_rgb(tmp_path / "out" / image.entry["file_name"])).tolist() == [0, 255]


def test_a_png_that_is_called_a_jpeg_is_stored_under_its_true_extension(tmp_path):
    picture(0).save(png := io.BytesIO(), "PNG")
    assert (
        ingested(tmp_path, {"a.JPG": png.getvalue(), "a.xml": voc_xml([CAR])})["a.JPG"]
        .entry["file_name"]
        .endswith(".png")
    )


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        ({"s/gt/gt.txt": "3,7,9,13,32,30,1,-1,-1,-1"}, 1),
        (
            {
                "s/l.xml": "<annotations><meta><task><stop_frame>3</stop_frame></task></meta>"
                '<track id="7" label="pedestrian">'
                '<box frame="2" outside="0" xtl="8" ytl="12" xbr="40" ybr="42"/></track></annotations>'
            },
            0,
        ),
    ],
)
def test_the_frames_of_a_video_file_get_their_own_boxes(labels, first, tmp_path):
    writer = cv2.VideoWriter(
        str(write(tmp_path / "data", labels) / "s/v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (WIDTH, HEIGHT)
    )
    for level in (0, 60, 120, 180):
        writer.write(np.full((HEIGHT, WIDTH, 3), level, np.uint8))
    writer.release()
    found = ingested(tmp_path)
    (labelled,) = (image for image in found.values() if image.boxes)
    assert (len(found), labelled.entry["frame"] - first, labelled.track_ids) == (4, 2, [7])
    assert labelled.boxes == [("pedestrian", *CAR[1:])]
    assert read_rgb(tmp_path / "out" / labelled.entry["file_name"]).mean() == pytest.approx(120, abs=4)


@pytest.mark.parametrize("label_map", [{"car": 3}, {"3": "car"}, [{"id": 3, "name": "car"}]])
def test_a_record_with_ids_only_takes_its_names_from_a_json_map(label_map, tmp_path):
    import tensorflow as tf

    picture(0).save(jpeg := io.BytesIO(), "JPEG")
    features = {
        f"image/object/bbox/{name}": {"float_list": {"value": [value]}}
        for name, value in {"xmin": 0.1, "ymin": 0.2, "xmax": 0.5, "ymax": 0.7}.items()
    }
    features |= {
        "image/encoded": {"bytes_list": {"value": [jpeg.getvalue()]}},
        "image/object/class/label": {"int64_list": {"value": [3]}},
    }
    with tf.io.TFRecordWriter(
        str(write(tmp_path / "data", {"label_map.json": label_map}) / "a.record-00000-of-00001")
    ) as writer:
        writer.write(tf.train.Example(features={"feature": features}).SerializeToString())
    assert [image.boxes for image in ingested(tmp_path).values()] == [[CAR]]


@pytest.mark.parametrize(
    ("member", "megabytes", "message"),
    [
        ("../a.xml", 0, "points outside"),
        ("..\\a.xml", 0, "points outside"),
        ("/a.xml", 0, "points outside"),
        ("a.bin", 260, "past the limits"),
    ],
)
def test_an_archive_can_neither_escape_nor_fill_the_disk(member, megabytes, message, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(member, bytes(megabytes << 20))
    assert message in refusal(tmp_path, {"a.zip": packed.getvalue()}, "a.zip")
