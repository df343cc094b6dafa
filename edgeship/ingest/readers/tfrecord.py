"""The Object Detection API's TFRecords, with a label map as pbtxt or JSON."""

from pathlib import Path
from typing import Any

import msgspec

from edgeship.errors import EdgeshipError
from edgeship.ingest.labels import Box, LabelledImage, class_name, number, whole_number
from edgeship.ingest.names import folder_of, name_of, shared_length, split_in_name, split_of_folder, suffix_of
from edgeship.ingest.readers.reading import NOT_LABELS, Reading, json_problem

Features = dict[str, list[Any]]


def read_records(reading: Reading, records: list[str]) -> list[LabelledImage]:
    import tensorflow as tf  # It takes seconds, and no other format needs it.

    images = []
    for name in records:
        with reading.findings.at(name):
            classes, position = _label_map(name, reading), 0
            try:
                for serialised in tf.data.TFRecordDataset(reading.files.path(name), "GZIP" * name.endswith(".gz")):
                    position += 1
                    with reading.findings.at(f"{name} record {position}"):
                        images.append(_read_example(_features(serialised.numpy()), classes, name, position, reading))
            except tf.errors.OpError:
                raise EdgeshipError(f"is cut short or damaged after record {position}. Write it again.") from None
    return images


def _features(serialised: bytes) -> Features:
    import tensorflow as tf
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        features = tf.train.Example.FromString(serialised).features.feature
    except DecodeError:
        raise EdgeshipError("is not a tf.train.Example.") from None
    return {
        key.removeprefix("image/"): [*each.bytes_list.value, *each.float_list.value, *each.int64_list.value]
        for key, each in features.items()
    }


def _label_map(record: str, reading: Reading) -> dict[int, str]:
    from edgeship.formats.text_proto import read_label_map

    maps = reading.files.with_suffix(".pbtxt") or [
        name for name in reading.files.with_suffix(".json", ".txt") if "map" in name_of(name).lower()
    ]
    if not maps:
        return {}

    def closeness(name: str) -> int:
        return shared_length(folder_of(name).split("/"), folder_of(record).split("/"))

    nearest = [name for name in maps if closeness(name) == max(map(closeness, maps))]
    read = [
        _json_map(name, reading) if suffix_of(name) == ".json" else read_label_map(Path(reading.files.path(name)))
        for name in nearest
    ]
    if any(other != read[0] for other in read):
        raise EdgeshipError(f"could go with {' or '.join(nearest)}, which differ. Remove one of them.")
    for name in nearest:
        reading.findings.notes[NOT_LABELS].pop(name, None)
    return read[0]


def _json_map(name: str, reading: Reading) -> dict[int, str]:
    """Ids by name, names by id, or a list of both."""
    content = reading.json(name)
    try:
        tree = msgspec.json.decode(content, type=dict[str, int | str] | list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise EdgeshipError(f"its label map {name} {json_problem(error, content)}") from None
    if isinstance(tree, list):
        pairs = [(item.get("id"), item.get("display_name") or item.get("name")) for item in tree]
    else:
        by_name = all(isinstance(each, int) for each in tree.values()) or not all(map(str.isdecimal, tree))
        pairs = [(value, key) if by_name else (key, value) for key, value in tree.items()]
    return {whole_number(id_, f"an id in {name}"): class_name(own) for id_, own in pairs}


def _read_example(
    features: Features, classes: dict[int, str], file: str, position: int, reading: Reading
) -> LabelledImage:
    declared = "".join(_texts(features.get("filename", []))[:1])
    names = _class_names(features, classes)
    corners = [features.get(f"object/bbox/{corner}", []) for corner in ("xmin", "ymin", "xmax", "ymax")]
    if {len(values) for values in corners} != {len(names)}:
        raise EdgeshipError(f"has {len(names)} classes for {'/'.join(str(len(each)) for each in corners)} corners.")
    ignored = {
        at
        for key in ("is_crowd", "difficult", "group_of")
        for at, on in enumerate(features.get(f"object/{key}", []))
        if on
    }
    boxes = []
    for at, (name, *row) in enumerate(zip(names, *corners, strict=True)):
        x0, y0, x1, y1 = (number(value, "a corner") for value in row)
        if min(x1, y1) > 1.5:
            raise EdgeshipError(f"has the corner {x1:g}, {y1:g}, but corners are fractions of the image, 0 to 1.")
        boxes.append(Box(name, x0, y0, x1, y1, at in ignored))
    encoded = next((each for each in features.get("encoded", []) if isinstance(each, bytes)), None)
    sides = [number(features[side][0], side) for side in ("height", "width") if features.get(side)]
    return LabelledImage(
        reading.extract(encoded) if encoded else reading.finder.named(declared, file),
        file,
        boxes,
        (sides[0], sides[1]) if len(sides) == 2 else None,
        relative=True,
        split=split_in_name(name_of(file)) or split_of_folder(folder_of(file)),
        source_name=(declared.replace("\\", "/") or f"{file}#{position}") if encoded else None,
    )


def _texts(values: list[Any]) -> list[str]:
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]


def _class_names(features: Features, classes: dict[int, str]) -> list[str]:
    texts = _texts(features.get("object/class/text", []))
    ids = [whole_number(each, "a class id") for each in features.get("object/class/label", [])]
    if texts and all(texts):
        for text, id_ in zip(texts, ids, strict=False):
            if text in classes.values() and classes.get(id_, text) != text:
                raise EdgeshipError(f"calls class {id_} {text}, but the label map calls it {classes[id_]}. Fix one.")
        return list(map(class_name, texts))
    if unnamed := set(ids) - classes.keys():
        raise EdgeshipError(f"has class {min(unnamed)}, which no label map names. Put a .pbtxt that does beside it.")
    return [classes[id_] for id_ in ids]
