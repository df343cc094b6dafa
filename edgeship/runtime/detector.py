"""Detection with a saved engine. Evaluation and devices both go through here."""

from pathlib import Path

import numpy as np

from edgeship.formats.model import ModelSpec, Plan, Size, engine_folder
from edgeship.runtime.decoding import Decoder
from edgeship.runtime.detections import Detections
from edgeship.runtime.framing import Framing, as_rgb, framing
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
        self.min_score = self.decoder.min_score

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
        layout = self.framing(rgb.shape[:2])
        return self.in_scaled(layout.scaled(rgb), layout)

    def in_scaled(self, scaled: np.ndarray, layout: Framing) -> Detections:
        """For a frame that has been resized already."""
        return self.decoder(map(self.runner, layout.tiles_of(scaled)), layout)

    def framing(self, frame_size: Size) -> Framing:
        return framing(self.spec.plan, self.input_size, frame_size)

    def macs(self, frame_size: Size) -> int:
        """Multiply-adds for one frame."""
        return self.spec.macs * len(self.framing(frame_size).tiles)

    def down_to(self, min_score: float) -> "Detector":
        """The same engine with another threshold."""
        return Detector(self.spec, self.runner, min_score)

    def in_one_pass(self) -> "Detector":
        """The same engine, which shrinks a frame where it would tile it."""
        plan = Plan() if self.spec.plan.mode == "tile" else self.spec.plan
        return Detector(self.spec.model_copy(update={"plan": plan}), self.runner, self.min_score)
