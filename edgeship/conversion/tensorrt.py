"""The typed ONNX from which TensorRT builds, and the built engine where there is a GPU."""

from contextlib import suppress
from pathlib import Path

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from edgeship.conversion.qdq import activation_ranges, with_qdq
from edgeship.conversion.targets import Job
from edgeship.graphs.onnx_export import OPSET, to_onnx
from edgeship.runtime.runners import RuntimeMissing

RUNTIME_VERSION = f"ONNX opset {OPSET}, for TensorRT 10 and 11"


def export(job: Job, path: Path) -> None:
    model = to_onnx(job.graph)
    if job.precision == "fp16":
        model = convert_float_to_float16(model, keep_io_types=True)
        OnnxModel.graph_topological_sort(model.graph)
    if job.precision == "int8":
        model = with_qdq(model, activation_ranges(model, job.calibration), lambda node: not job.keeps_float(node))
    onnx.save(model, path)
    with suppress(RuntimeMissing):
        from edgeship.runtime.runners.tensorrt import Stamp, write_plan

        write_plan(path.with_suffix(".plan"), path, Stamp.here(path))
