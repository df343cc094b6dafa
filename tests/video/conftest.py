from dataclasses import dataclass
from pathlib import Path

import pytest

from edgeship.formats.dataset import Dataset
from edgeship.formats.model import WEIGHTS, ModelSpec, TrainingLog
from edgeship.settings import TargetSettings
from tests.support import edgeship
from tests.video.footage import write_footage


@dataclass
class Flight:
    frames: Path
    dataset: Path
    small: Path
    """The engine of the scenes, which sees these frames at a quarter of their size."""
    large: Path
    """The same weights at twice that resolution, with an input for regions."""


@pytest.fixture(scope="session")
def flight(run, tmp_path_factory):
    from edgeship.conversion.stage import convert
    from edgeship.training.canvas import choose_canvas
    from edgeship.training.model_folder import write_model
    from edgeship.training.recipe import Recipe
    from edgeship.training.stage import build_model
    from edgeship.training.stored_weights import read_weights

    home, trained = tmp_path_factory.mktemp("flight"), run.out / "model"
    edgeship("ingest", write_footage(home / "labels"), "--out", home / "dataset")
    data, log = Dataset(home / "dataset"), TrainingLog.read(trained)
    spec = ModelSpec.read(trained).model_copy(update={"input_size": (256, 320)})
    model = build_model(spec, Recipe(**log.recipe), read_weights(trained / WEIGHTS))
    small = model.freeze(choose_canvas(data.examples("train"), spec))
    write_model(home / "model", data, model.freeze(), spec, log, small=small)
    convert(data.folder, home / "model", None, "openvino-int8", TargetSettings(max_int8_drop=1), home / "engine")
    return Flight(home / "labels/test/img1", data.folder, run.out / "engines/onnx-fp32", home / "engine")
