"""Label Studio tasks with a model's predictions, for people to correct."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np

from edgeship.errors import EdgeshipError, listing
from edgeship.formats.folders import whole_folder
from edgeship.runtime.detections import Detections, doubt, xyxy_to_xywh
from edgeship.runtime.detector import Detector
from edgeship.runtime.sources import Source
from edgeship.terminal import say

TASKS, CONFIG = "tasks.json", "config.xml"
FAINTEST_SCORE = 0.05
"""Fainter detections than those shown still tell of doubt."""
DOUBTS_COUNTED = 3


def prelabel(engine: Path, images: Path, out: Path, min_score: float | None = None) -> None:
    source = Source(images)
    if source.is_video:
        raise EdgeshipError(f"{images} is not an image or a folder of images. Save a video's frames as images first.")
    detector = Detector.load(engine, min(FAINTEST_SCORE, 1 if min_score is None else min_score))
    shown_from = detector.spec.min_score if min_score is None else min_score
    folder = images.resolve() if images.is_dir() else images.resolve().parent
    with whole_folder(out, images, engine) as written:
        tasks = []
        for origin, rgb in source:
            found = detector(rgb)
            prediction = {
                "model_version": f"{detector.spec.target} {detector.spec.model_digest[7:19]}",
                "score": certainty(found.scores),
                "result": _regions(found[found.scores >= shown_from], rgb.shape[:2], detector.classes),
            }
            url = "/data/local-files/?d=" + quote(f"{folder.name}/{origin['image']}", errors="surrogateescape")
            tasks.append({"data": {"image": url}, "predictions": [prediction]})
        tasks.sort(key=lambda task: task["predictions"][0]["score"])  # type: ignore[index]
        (written / TASKS).write_text(json.dumps(tasks))
        (written / CONFIG).write_text(_config(detector.classes), encoding="utf-8")
    say(
        f"Wrote {len(tasks)} model-labelled tasks to {out / TASKS}, least certain first, and {out / CONFIG}.\n"
        f"Label Studio finds the images with LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={folder.parent}"
    )
    if source.unreadable:
        raise listing("These images have no task:", source.unreadable)


def certainty(scores: np.ndarray) -> float:
    """From 0 to 1. Only the worst doubts count, so that a crowd of easy objects neither hides nor outranks them."""
    doubts = np.sort(doubt(scores))[-DOUBTS_COUNTED:]
    return round(1 - float(doubts.sum()) / DOUBTS_COUNTED, 4)


def _regions(found: Detections, size: tuple[int, ...], classes: list[str]) -> list[dict[str, Any]]:
    height, width = size
    percents = (xyxy_to_xywh(found.xyxy) * 100 / np.array([width, height] * 2)).round(4).tolist()
    return [
        {
            "id": f"box{at}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": width,
            "original_height": height,
            "image_rotation": 0,
            "score": round(float(score), 4),
            "value": {
                **dict(zip(("x", "y", "width", "height"), box, strict=True)),
                "rotation": 0,
                "rectanglelabels": [classes[class_id]],
            },
        }
        for at, (box, score, class_id) in enumerate(zip(percents, found.scores, found.class_ids, strict=True))
    ]


def _config(classes: list[str]) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoom="true", zoomControl="true")
    labels = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in classes:
        ElementTree.SubElement(labels, "Label", value=name)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
