"""`edgeship ingest` on generated datasets: against Datumaro, and at ten times the size."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import show
from edgeship.formats.images import encode_jpeg

CLASSES = ("bus", "car", "person")
BOXES_PER_IMAGE = 10
PEER_FORMATS = {"COCO": "coco_instances", "VOC": "voc_detection", "YOLO": "yolo"}


def generate(root: Path, count: int, width: int, height: int) -> None:
    """The same images and boxes in each format, laid out as Datumaro needs them."""
    random = np.random.default_rng(0)
    images = {"COCO": "images/train", "VOC": "JPEGImages", "YOLO": "obj_train_data"}
    for folder in (
        *(f"{kind}/{own}" for kind, own in images.items()),
        "COCO/annotations",
        "VOC/Annotations",
        "VOC/ImageSets/Main",
    ):
        (root / folder).mkdir(parents=True)
    coco = {
        "images": [],
        "annotations": [],
        "categories": [{"id": at, "name": name} for at, name in enumerate(CLASSES, 1)],
    }
    names, grain = [f"{number:06}" for number in range(count)], random.integers(0, 24, (height, width, 3), np.uint8)
    for number, name in enumerate(names):
        first = root / f"COCO/{images['COCO']}/{name}.jpg"
        first.write_bytes(
            encode_jpeg(cv2.resize(random.integers(0, 230, (12, 16, 3), np.uint8), (width, height)) + grain, 85)
        )
        for kind in ("VOC", "YOLO"):
            os.link(first, root / kind / images[kind] / first.name)
        coco["images"].append({"id": number + 1, "file_name": first.name, "width": width, "height": height})
        objects, rows = "", ""
        for class_id, (x, y, w, h) in enumerate(random.integers(4, height // 2, (BOXES_PER_IMAGE, 4)).tolist()):
            class_id %= len(CLASSES)
            annotation = {"image_id": number + 1, "category_id": class_id + 1, "bbox": [x, y, w, h], "iscrowd": 0}
            coco["annotations"].append(
                {"id": len(coco["annotations"]) + 1, "area": w * h, "segmentation": [], **annotation}
            )
            corners = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
            objects += f"<object><name>{CLASSES[class_id]}</name><bndbox>{corners}</bndbox></object>"
            rows += (
                f"{class_id} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} {w / width:.6f} {h / height:.6f}\n"
            )
        size = f"<size><width>{width}</width><height>{height}</height></size>"
        (root / f"VOC/Annotations/{name}.xml").write_text(
            f"<annotation><filename>{first.name}</filename>{size}{objects}</annotation>"
        )
        (root / f"YOLO/obj_train_data/{name}.txt").write_text(rows)
    for path, text in {
        "COCO/annotations/instances_train.json": json.dumps(coco),
        "VOC/ImageSets/Main/train.txt": "\n".join(names),
        "YOLO/train.txt": "\n".join(f"data/obj_train_data/{name}.jpg" for name in names),
        "YOLO/obj.names": "\n".join(CLASSES),
        "YOLO/obj.data": "classes = 3\ntrain = data/train.txt\nnames = data/obj.names\n",
    }.items():
        (root / path).write_text(text)


def timed(out: Path, *command: object) -> tuple[float, float]:
    """Seconds and peak GB of a whole process."""
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1e6


def ours(data: Path, out: Path) -> tuple[float, float]:
    return timed(out, sys.executable, "-m", "edgeship", "ingest", data, "--out", out)


def main(python: Path, images: int = 5000, most_images: int = 100_000) -> None:
    """PYTHON has `datumaro`."""
    peer = Path(__file__).with_name("peers") / "datumaro_ingest.py"
    with tempfile.TemporaryDirectory() as name:
        scratch, out, rows = Path(name), Path(name, "out"), []
        generate(scratch / "photos", images, 640, 480)
        for kind, theirs in PEER_FORMATS.items():
            data = scratch / "photos" / kind
            own, whole, labels = (
                each[0]
                for each in (
                    ours(data, out),
                    timed(out, python, peer, data, theirs, out),
                    timed(out, python, peer, data, theirs),
                )
            )
            rows.append([kind, f"{own:.1f}", f"{whole:.1f}", f"{whole / own:.1f}x", f"{labels:.1f}"])
        show(["Format", "edgeship, s", "Datumaro, s", "Ratio", "Datumaro on the labels alone, s"], rows)
        counts, rows = (most_images // 10, most_images), []
        for count in counts:
            generate(scratch / str(count), count, 96, 64)
        for kind in PEER_FORMATS:
            (few, _), (many, peak) = (ours(scratch / str(count) / kind, out) for count in counts)
            rows.append([kind, f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}x", f"{peak:.2f}"])
        show(["Format", *(f"{count:,} images, s" for count in counts), "Ratio", "Peak GB"], rows)


if __name__ == "__main__":
    typer.run(main)
