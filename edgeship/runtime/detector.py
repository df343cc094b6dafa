"""Detection with a saved engine. Evaluation and devices both go through here."""

from pathlib import Path

import numpy as np

from edgeship.formats.model import ModelSpec, engine_folder
from edgeship.runtime.decoding import Decoder
from edgeship.runtime.detections import Detections
from edgeship.runtime.framing import as_rgb, framing
from edgeship.runtime.runners import Runner
from edgeship.runtime.self_check import open_checked


class Detector:
    """Finds objects in images. Give each thread its own."""

    def __init__(self, spec: ModelSpec, runner: Runner, min_score: float | None = None) -> None:
        self.spec = spec
        self.classes = list(spec.classes)
        self.input_size = spec.input_size
        self.runner = runner
        self.decoder = Decoder(spec, min_score)

    @classmethod
    def load(
        cls, engine: str | Path, min_score: float | None = None, threads: int | None = None, runtime: str | None = None
    ) -> "Detector":
        """Opens an engine folder, and refuses it unless it passes its self-check on this machine.

        `min_score` defaults to the engine's own and `threads` to the runtime's. `runtime="opencv"`
        runs an ONNX engine in OpenCV DNN.
        """
        spec = ModelSpec.read(folder := engine_folder(Path(engine)))
        return cls(spec, open_checked(folder, "model", spec, threads, runtime), min_score)

    def __call__(self, image: np.ndarray) -> Detections:
        """`image` is uint8 RGB, RGBA or grey, of any size. Boxes are in its pixels, best first."""
        rgb = as_rgb(image)
        layout = framing(self.spec.plan, self.input_size, rgb.shape[:2])
        return self.decoder(map(self.runner, layout.inputs(rgb)), layout)
