"""OpenVINO on the CPU."""

from pathlib import Path

import numpy as np
import openvino

from edgeship.runtime.runners import Runner


def open_runner(path: Path, threads: int | None = None) -> Runner:
    # Left alone, OpenVINO computes in bf16 on processors that have it, which is not what was scored.
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads or 0}
    compiled = openvino.Core().compile_model(path, "CPU", config)
    request = compiled.create_infer_request()
    pixels = request.get_input_tensor().data
    outputs = {output.any_name: request.get_tensor(output).data for output in compiled.outputs}

    def run(array: np.ndarray) -> dict[str, np.ndarray]:
        pixels[...] = array
        request.infer(share_outputs=True)
        return {name: output.copy() for name, output in outputs.items()}

    return run
