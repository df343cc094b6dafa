"""Chooses the small input on which an engine looks at regions."""

import math
from collections.abc import Sequence

import numpy as np

from edgeship.formats.dataset import Example, spread
from edgeship.formats.model import ModelSpec, Size
from edgeship.runtime.framing import framing
from edgeship.runtime.mosaic import Mosaic, largest_region
from edgeship.runtime.regions import MARGIN, regions_around

IMAGES = 24
SIDES = (80, 96, 112, 144, 192, 256, 320, 448, 640)
PIXELS_PER_CALL = 4000
"""Starting a network and decoding its outputs take as long as this many pixels."""
WITH_WHOLE_MARGIN = 0.85
"""The share of the objects that must fit without giving up any of their margin."""
WORTHWHILE_SHARE = 0.45


def choose_canvas(examples: Sequence[Example], spec: ModelSpec) -> Size | None:
    """The size on which the regions around the labelled objects cost least. None if they fill most of a frame."""
    examples = spread([each for each in examples if not each.ignored.all()], IMAGES)
    width, height = np.quantile(
        np.concatenate([_padded_sizes(each, spec) for each in examples]), WITH_WHOLE_MARGIN, axis=0
    )
    smaller = [
        (h, w) for h in SIDES for w in SIDES if h >= height and w >= width and h * w <= math.prod(spec.input_size) / 2
    ]
    shares = {size: sum(_share(example, spec, size) for example in examples) / len(examples) for size in smaller}
    return min((size for size in shares if shares[size] < WORTHWHILE_SHARE), key=shares.__getitem__, default=None)


def _padded_sizes(example: Example, spec: ModelSpec) -> np.ndarray:
    xyxy = example.xyxy[~example.ignored]
    return (xyxy[:, 2:] - xyxy[:, :2] + 2 * MARGIN) * framing(spec.plan, spec.input_size, example.size).scale_xyxy[:2]


def _share(example: Example, spec: ModelSpec, canvas: Size) -> float:
    """Of the cost of the whole frame."""
    layout = framing(spec.plan, spec.input_size, example.size)
    due = example.xyxy[~example.ignored][::2]  # The cascade must look at a steady object every second frame.
    regions, _ = regions_around(due, MARGIN, example.size, largest_region(layout, canvas))
    mosaic = Mosaic.of(regions, layout, canvas)
    cost = mosaic.pixels * (1 + PIXELS_PER_CALL / math.prod(canvas)) if all(mosaic.places) else math.inf
    return min(1, cost / (len(layout.tiles) * math.prod(spec.input_size)))
