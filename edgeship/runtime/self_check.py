"""A generated frame and the outputs it must give, by which a device notices a faulty runtime."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.arrays import read_arrays
from edgeship.formats.model import TRAINED, ModelSpec
from edgeship.runtime.framing import framing
from edgeship.runtime.runners import Runner, graph_path, open_runner

TOLERANCES = {"fp32": 0.02, "fp16": 0.1, "int8": 0.5}
"""The `output_error` that rounding alone can explain."""
KEPT_ROWS = 512
PATTERN_CELLS = (12, 16, 3)


def output_error(found: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> float:
    """The worst column's RMS error as a share of its spread, so that one wrong class cannot hide among many."""
    errors = []
    for name, wanted in expected.items():
        if name not in found or found[name].shape != wanted.shape or not np.isfinite(found[name]).all():
            return float("inf")
        wanted = wanted.reshape(-1, wanted.shape[-1])
        spread = wanted.std(axis=0)
        error = np.sqrt(np.square(found[name].reshape(wanted.shape) - wanted).mean(axis=0))
        # A column that is all but constant is judged on the scale of the others.
        errors.append((error / np.maximum(spread, spread.mean() / 2 + 1e-6)).max())
    return float(max(errors))


def write_self_check(folder: Path, graph: str, spec: ModelSpec, runner: Runner) -> None:
    pattern = np.random.default_rng(0).integers(0, 256, PATTERN_CELLS, np.uint8)
    np.savez(_path(folder, graph), pattern=pattern, **_sampled_outputs(runner, spec, pattern))  # type: ignore[arg-type]


def open_checked(folder: Path, graph: str, spec: ModelSpec, threads: int | None, runtime: str | None = None) -> Runner:
    if spec.target == TRAINED:
        raise EdgeshipError(f"{folder} is a trained model, not an engine. Use a folder made by `edgeship convert`.")
    runtime = runtime or spec.runtime
    runner = open_runner(graph_path(folder, graph, runtime), runtime, threads)
    expected = read_arrays(_path(folder, graph))
    error_found = output_error(_sampled_outputs(runner, spec, expected.pop("pattern")), expected)
    if error_found > TOLERANCES[spec.precision]:
        raise EdgeshipError(
            f"{folder} failed its self-check in {runtime}: its outputs are off by {error_found:.2f}, and "
            f"{TOLERANCES[spec.precision]} is allowed. The engine is damaged, or this runtime computes something else."
        )
    return runner


def _path(folder: Path, graph: str) -> Path:
    return folder / f"{graph}.check.npz"


def _sampled_outputs(runner: Runner, spec: ModelSpec, pattern: np.ndarray) -> dict[str, np.ndarray]:
    """The frame is not of the input's size, so that resizing is checked too."""
    height, width = spec.input_size
    frame = cv2.resize(pattern, (width * 3 // 2, height * 3 // 2), interpolation=cv2.INTER_NEAREST_EXACT)
    outputs = runner(next(framing(spec.plan, spec.input_size, frame.shape[:2]).inputs(frame)))
    rows = {name: output.reshape(-1, output.shape[-1]) for name, output in outputs.items()}
    return {name: values[np.linspace(0, len(values) - 1, KEPT_ROWS, dtype=int)] for name, values in rows.items()}
