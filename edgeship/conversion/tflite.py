"""TFLite flatbuffers, for LiteRT."""

import importlib.metadata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgeship.conversion.targets import Job

RUNTIME_VERSION = f"ai-edge-litert {importlib.metadata.version('ai-edge-litert')}"


def export(job: Job, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [job.graph.function.get_concrete_function()], tf.Module()
    )
    if job.precision != "fp32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if job.precision == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    path.write_bytes(_quantise(converter, job) if job.precision == "int8" else converter.convert())


def _quantise(converter: tf.lite.TFLiteConverter, job: Job) -> bytes:
    def calibration() -> Iterator[list[np.ndarray]]:
        # The whole range of a byte, so that the input's scale is 1 and pixels go in as they are.
        first = job.calibration[0].astype(np.float32)
        first[0, 0, 0, :2] = 0, 255
        yield [first]
        yield from ([pixels.astype(np.float32)] for pixels in job.calibration[1:])

    converter.representative_dataset = calibration
    if not job.float_layers:
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.uint8
        return converter.convert()
    tensors = tf.lite.Interpreter(model_content=converter.convert()).get_tensor_details()
    kept = [tensor["name"] for tensor in tensors if job.keeps_float(tensor["name"])]
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=kept)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=calibration, debug_options=options
    )
    return debugger.get_nondebug_quantized_model()
