"""Hands each file to the reader of its format."""

import re

import msgspec
from lxml import etree

from edgeship.errors import EdgeshipError
from edgeship.ingest.files import LARGEST_DATASET_LABELS, LARGEST_IMAGE_LABELS, is_record
from edgeship.ingest.labels import LabelledImage
from edgeship.ingest.names import name_of, split_in_name
from edgeship.ingest.readers.coco import read_coco
from edgeship.ingest.readers.cvat import read_cvat
from edgeship.ingest.readers.label_studio import read_label_studio
from edgeship.ingest.readers.mot import read_mot
from edgeship.ingest.readers.reading import NOT_LABELS, Reading, json_problem
from edgeship.ingest.readers.table import read_table
from edgeship.ingest.readers.text_files import read_text_files
from edgeship.ingest.readers.tfrecord import read_records
from edgeship.ingest.readers.voc import read_voc

FORMATS = "COCO, Pascal VOC, YOLO, CSV, Label Studio, CVAT, TFRecord, KITTI and MOT"
XML_HEAD_BYTES = 1 << 16
XML_ROOT = re.compile(rb"<(annotations?)[\s>/]", re.IGNORECASE)


def read_labels(reading: Reading) -> list[LabelledImage]:
    files, findings = reading.files, reading.findings
    images = read_mot(reading)
    for suffixes, reader in ((".json",), _read_json), ((".xml",), _read_xml), ((".csv", ".tsv"), read_table):
        for name in files.label_files(*suffixes):
            with findings.at(name):
                if (own := reader(reading, name)) is None:
                    findings.note(NOT_LABELS, name)
                images += own or []
    images += read_text_files(reading, taken={image.image for image in images})
    records = list(filter(is_record, [files.chosen] if files.chosen else files.names))
    if not images and records:
        return read_records(reading, records)
    for name in records:
        findings.note("TFRecords were passed over, since the labels that they were made from are here", name)
    return images


def _read_json(reading: Reading, name: str) -> list[LabelledImage] | None:
    content = reading.json(name)
    try:
        if re.match(rb"\s*\[", content):
            return read_label_studio(reading, name, content)
        if not re.match(rb"\s*{", content):
            msgspec.json.decode(content)  # Only to learn whether it is JSON at all.
            return None
        return read_coco(reading, name, content)
    except (msgspec.DecodeError, RecursionError) as error:
        if re.search(b'"(annotations|images|categories)"', content) or split_in_name(name_of(name)):
            raise json_problem(error, content) from None
        return None


def _read_xml(reading: Reading, name: str) -> list[LabelledImage] | None:
    with open(reading.files.path(name), "rb") as file:
        head = file.read(XML_HEAD_BYTES)
        ascii_head = head.replace(b"\0", b"")  # UTF-16 has a zero beside each letter.
        if b"<!ENTITY" in ascii_head:
            raise EdgeshipError("defines XML entities, which no labelling tool writes and which are refused.")
        if not (root := XML_ROOT.search(ascii_head)):
            if not head.strip():
                raise EdgeshipError("is empty. Save it again, or remove it.")
            return None
        try:
            if root[1].lower() == b"annotation":
                content = head if len(head) < XML_HEAD_BYTES else reading.files.read(name, LARGEST_IMAGE_LABELS)
                return [read_voc(reading, name, content)]
            if file.seek(0, 2) > LARGEST_DATASET_LABELS << 20:
                raise EdgeshipError(f"is over {LARGEST_DATASET_LABELS} MB. Export it in parts.")
            file.seek(0)
            return read_cvat(reading, name, file)
        except etree.XMLSyntaxError as error:
            raise EdgeshipError(f"is not valid XML: {error.msg}.") from None
