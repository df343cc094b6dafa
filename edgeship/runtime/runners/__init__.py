"""One adapter per inference runtime. Each module has `open_runner(path, threads)`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError, import_extra

Runner = Callable[[np.ndarray], dict[str, np.ndarray]]
"""Takes a graph's one input and returns its outputs by name, as float32 arrays that the caller owns."""

SUFFIXES = {"onnx": ".onnx", "opencv": ".onnx", "openvino": ".xml", "tflite": ".tflite", "tensorrt": ".onnx"}


class RuntimeMissing(EdgeshipError):
    """This machine lacks the hardware or the vendor's library that an engine needs."""


def graph_path(folder: Path, graph: str, runtime: str) -> Path:
    if runtime not in SUFFIXES:
        raise EdgeshipError(f"{folder} cannot be run by {runtime!r}. Engines run in {', '.join(SUFFIXES)}.")
    return folder / f"{graph}{SUFFIXES[runtime]}"


def open_runner(path: Path, runtime: str, threads: int | None = None) -> Runner:
    if threads is not None and threads < 1:
        raise EdgeshipError(f"threads is {threads}, but must be at least 1.")
    if not path.is_file():
        raise EdgeshipError(f"{path} is missing, so {runtime} has nothing to run.")
    adapter = import_extra(f"{__name__}.{runtime}", extra=runtime)
    try:
        return adapter.open_runner(path, threads)
    except EdgeshipError:
        raise
    except Exception as error:  # The runtimes share no exception type.
        reason = str(error).strip().splitlines()[-1:]
        raise EdgeshipError(f"{runtime} cannot load {path}: {''.join(reason)} Copy or convert it again.") from error
