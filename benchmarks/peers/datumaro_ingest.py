"""Datumaro reading and checking a dataset, in its own environment. Usage: python datumaro_ingest.py DATA FORMAT [OUT]

With OUT it does all that ingest does: it also decodes each image, and writes COCO with the images.
"""

import sys

import datumaro
from datumaro.plugins.validators import DetectionValidator

data, kind, *out = sys.argv[1:]
dataset = datumaro.Dataset.import_from(data, kind)
DetectionValidator().validate(dataset)
if out:
    assert all(item.media.data is not None for item in dataset)
    dataset.export(out[0], "coco_instances", save_media=True)
print(sum(len(item.annotations) for item in dataset))
