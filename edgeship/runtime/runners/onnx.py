"""ONNX Runtime on the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime

from edgeship.runtime.runners import Runner


def open_runner(model: Path | bytes, threads: int | None = None) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3
    # Idle threads that spin would take the cores from image decoding and from other sessions.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without this, int8 products saturate on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    input_name = session.get_inputs()[0].name
    names = [output.name for output in session.get_outputs()]

    def run(array: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names, session.run(names, {input_name: array.astype(np.float32, copy=False)}), strict=True))

    return run
