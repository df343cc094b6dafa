"""ONNX, for ONNX Runtime and OpenCV DNN."""

from pathlib import Path

import onnx
import onnxruntime

from edgeship.conversion.targets import Job
from edgeship.graphs.onnx_export import to_onnx

RUNTIME_VERSION = f"onnxruntime {onnxruntime.__version__}"


def export(job: Job, path: Path) -> None:
    onnx.save(to_onnx(job.graph), path)
