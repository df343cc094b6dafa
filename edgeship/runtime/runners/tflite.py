"""LiteRT, or its predecessor tflite-runtime on a device that has only that."""

import importlib
import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np

from edgeship.runtime.runners import Runner

_ONLY_THE_OLD_ONE = not importlib.util.find_spec("ai_edge_litert") and importlib.util.find_spec("tflite_runtime")
_interpreter = importlib.import_module(
    "tflite_runtime.interpreter" if _ONLY_THE_OLD_ONE else "ai_edge_litert.interpreter"
)


def open_runner(path: Path, threads: int | None = None) -> Runner:
    interpreter = _interpreter.Interpreter(model_path=str(path), num_threads=threads or min(4, os.cpu_count() or 1))
    interpreter.allocate_tensors()
    # The converter reorders outputs; only the signature knows their names.
    outputs = interpreter.get_signature_runner().get_output_details()
    (image,) = interpreter.get_input_details()

    def run(array: np.ndarray) -> dict[str, np.ndarray]:
        interpreter.set_tensor(image["index"], array.astype(image["dtype"], copy=False))
        interpreter.invoke()
        return {name: _real(interpreter.get_tensor(output["index"]), output) for name, output in outputs.items()}

    return run


def _real(values: np.ndarray, details: dict[str, Any]) -> np.ndarray:
    scale, zero_point = details["quantization"]
    return (values.astype(np.float32) - zero_point) * scale if scale else values
