"""A dataset as the Object Detection API reads it: TFRecords and a label map."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgeship.formats.dataset import Example


def write_label_map(path: Path, classes: Sequence[str]) -> None:
    items = (
        f"item {{\n  id: {id_}\n  name: {json.dumps(name, ensure_ascii=False)}\n}}\n"
        for id_, name in enumerate(classes, 1)
    )
    path.write_text("".join(items), encoding="utf-8")


def write_records(path: Path, examples: Sequence[Example], classes: Sequence[str]) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for number, example in enumerate(examples):
            writer.write(_record(number, example, classes).SerializeToString())


def _record(number: int, example: Example, classes: Sequence[str]) -> tf.train.Example:
    height, width = example.size
    corners = dict(
        zip(("xmin", "ymin", "xmax", "ymax"), (example.xyxy / ((width, height) * 2)).clip(0, 1).T, strict=True)
    )
    texts = {
        "encoded": [example.path.read_bytes()],
        "source_id": [str(number).encode()],
        "object/class/text": [classes[class_id].encode() for class_id in example.class_ids],
    }
    integers = {
        "height": [height],
        "width": [width],
        "object/class/label": example.class_ids + 1,
        "object/is_crowd": example.ignored,
    }
    # With no weight, the anchors that match an ignored region count as neither object nor background.
    floats = {"object/weight": ~example.ignored, **{f"object/bbox/{name}": values for name, values in corners.items()}}
    features = {
        **{name: {"bytes_list": {"value": values}} for name, values in texts.items()},
        **{name: {"int64_list": {"value": np.asarray(values, int)}} for name, values in integers.items()},
        **{name: {"float_list": {"value": np.asarray(values, float)}} for name, values in floats.items()},
    }
    return tf.train.Example(features={"feature": {f"image/{name}": each for name, each in features.items()}})
