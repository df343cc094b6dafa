"""Exports YOLO26n with random weights to yolo26n.onnx. It runs in an environment that has `ultralytics`.

Usage: python yolo.py HEIGHT WIDTH CLASSES
"""

import os
import sys

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": "."}

from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

height, width, classes = map(int, sys.argv[1:])
yolo = YOLO("yolo26n.yaml")
arguments = yolo.model.args
yolo.model = DetectionModel("yolo26n.yaml", nc=classes, verbose=False)
yolo.model.args, yolo.model.task = arguments, "detect"
yolo.export(format="onnx", imgsz=(height, width), simplify=False)
