from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship.formats.dataset import Dataset, Example
from edgeship.runtime.framing import framing
from edgeship.settings import TrainSettings
from edgeship.training.crops import Crops
from edgeship.training.recipe import choose_recipe, design_model
from tests.scenes import COLOURS

DEFAULTS = TrainSettings()


def examples(size, side, count=30):
    return [Example(Path(), "", size, np.float32([[0, 0, side, side]]), np.zeros(1, int), np.zeros(1, bool))] * count


@pytest.mark.parametrize(
    ("size", "side", "mode", "input_size"),
    [
        ((480, 640), 90, "resize", (256, 320)),
        ((512, 640), 14, "resize", (512, 640)),
        ((2160, 3840), 400, "resize", (192, 320)),
        ((2160, 3840), 15, "tile", (512, 640)),
    ],
)
def test_the_plan_follows_the_boxes(size, side, mode, input_size):
    spec = design_model(examples(size, side), ["a"], DEFAULTS)
    assert (spec.plan.mode, spec.input_size) == (mode, input_size)


@given(st.integers(40, 5000), st.integers(40, 5000), st.integers(4, 40))
def test_small_objects_are_never_shrunk_out_of_sight(height, width, side):
    spec = design_model(examples((height, width), side), ["a"], DEFAULTS)
    assert side * framing(spec.plan, spec.input_size, (height, width)).scale_xyxy.min() >= min(side, 14) * 0.9


def test_more_data_earns_more_steps():
    spec = design_model(examples((480, 640), 90), ["a"], DEFAULTS)
    few, many = (choose_recipe(examples((480, 640), 90, count), spec, DEFAULTS).steps for count in (200, 2000))
    assert 2 * few < many < 10 * few


def test_an_augmented_box_stays_on_its_object(dataset):
    own, settings = Dataset(dataset).examples("train"), TrainSettings(flip_vertical=True)
    spec = design_model(own, list(COLOURS), settings)
    batch = Crops(own, spec, choose_recipe(own, spec, settings)).batch(0)
    squares = np.argwhere(batch.labels == 1)
    assert len(squares) > 5
    for row, column in squares:
        y0, x0, y1, x1 = batch.yxyx[row, column].round().astype(int)
        red = batch.images[row, ..., 0].astype(int) - batch.images[row, ..., 1] > 90
        assert red[y0:y1, x0:x1].mean() > 0.88
        assert red[max(0, y0 - 2) : y1 + 2, max(0, x0 - 2) : x1 + 2].sum() < 1.1 * (y1 - y0) * (x1 - x0)
