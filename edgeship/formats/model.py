"""model.json: all that is needed to run a trained model or one of its engines."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from edgeship.formats.record import Frozen, Record

SAVED_MODEL = "saved_model"
WEIGHTS = "weights.safetensors"
REGIONS = "regions"
"""Within a model or an engine: the same again with a smaller input, for regions of a frame."""
TRAINED = "tensorflow-fp32"
"""The target of a model that has not been converted."""

Size = tuple[int, int]
"""Height, width."""
Curve = tuple[tuple[float, float], ...]
CURRENT = "current"
RELEASE_MARKER = "oci-layout"


def is_release(folder: Path) -> bool:
    return (folder / RELEASE_MARKER).is_file()


def engine_folder(folder: Path) -> Path:
    """Follows the link in a folder that `edgeship pull` keeps, once, so that a switch cannot mix two engines' files."""
    return (folder / CURRENT).resolve() if (folder / CURRENT).is_symlink() else folder


class Plan(Frozen):
    """How a frame becomes the network's input."""

    mode: Literal["resize", "tile", "stretch"] = "resize"
    """`resize` keeps the aspect ratio and pads; `stretch` is the Object Detection API's fixed resizer."""
    scale: float = Field(1.0, gt=0)
    """For tiles: input pixels per frame pixel."""
    overlap: int = Field(0, ge=0)
    """For tiles: input pixels that neighbours share at least."""


class AnchorLevel(Frozen):
    """A grid of anchors. Pairs are (x, y), in input pixels."""

    stride: tuple[float, float]
    offset: tuple[float, float]
    sizes: tuple[tuple[float, float], ...]


class AnchorRule(Frozen):
    levels: tuple[AnchorLevel, ...]
    box_scales: tuple[float, float, float, float]
    """Divide a raw box by these to get (dy / anchor height, dx / anchor width, log height, log width)."""


class Conversion(Frozen):
    """What converting to an engine did and found."""

    runtime_version: str
    output_error: float
    """The worst output column's error against the trained model on real images; 0 is equal, 1 unrelated."""
    float_layers: tuple[str, ...] = ()
    """Layers of an int8 engine that were kept in floating point to stay within the accuracy budget."""
    f1_by_side: Curve = ()
    """Validation F1 on JPEGs shrunk until the median object's side has this many pixels. Offloading plans with it."""


class ModelSpec(Record):
    FILE = "model.json"
    FOLDER = "a model or an engine"

    classes: tuple[str, ...] = Field(min_length=1)
    network: str
    input_size: Size
    plan: Plan
    anchors: AnchorRule
    scoring: Literal["sigmoid", "softmax"] = "sigmoid"
    """With `softmax`, the first column of the scores is the background."""
    min_score: float = 0.25
    nms_iou: float = 0.5
    max_detections: int = 1000
    macs: int = 0
    """Multiply-adds for one input."""
    target: str = TRAINED
    data_digest: str = ""
    model_digest: str = ""
    conversion: Conversion | None = None

    @classmethod
    def _advice(cls, folder: Path) -> str:
        if is_release(folder):
            return " It is a release: `edgeship pull` takes an engine out of it."
        return super()._advice(folder)

    @property
    def runtime(self) -> str:
        return self.target.partition("-")[0]

    @property
    def precision(self) -> str:
        return self.target.partition("-")[2]


class TrainingLog(Record):
    FILE = "training.json"
    FOLDER = "a trained model"

    recipe: dict[str, Any] = {}
    """The settings that were used, with those that follow the data filled in."""
    curves: dict[str, list[tuple[int, float]]] = {}
    """Per quantity, its (step, value) points."""
    best_step: int | None = None
    parameters: int | None = None
