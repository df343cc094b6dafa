"""OpenCV DNN, which runs ONNX engines with nothing but the base install."""

from pathlib import Path

import cv2
import numpy as np

from edgeship.runtime.runners import Runner


def open_runner(path: Path, threads: int | None = None) -> Runner:
    if threads:
        cv2.setNumThreads(threads)  # OpenCV has one pool for the whole process.
    network = cv2.dnn.readNetFromONNX(str(path))
    names = network.getUnconnectedOutLayersNames()

    def run(array: np.ndarray) -> dict[str, np.ndarray]:
        network.setInput(array.astype(np.float32))
        return {name: np.array(output) for name, output in zip(names, network.forward(names), strict=True)}

    return run
