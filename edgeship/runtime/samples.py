"""Network inputs made from a dataset's images, for calibrating, fitting and comparing."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgeship.formats.dataset import Example, spread
from edgeship.formats.images import read_rgb
from edgeship.formats.model import ModelSpec
from edgeship.runtime.framing import framing


def sample_inputs(examples: Sequence[Example], spec: ModelSpec, most: int) -> Iterator[np.ndarray]:
    """One per image. Of a tiled image, the tile with the most objects, since those set the value ranges."""
    for example in spread(examples, most):
        layout = framing(spec.plan, spec.input_size, example.size)
        centres = (example.xyxy * layout.scale_xyxy).reshape(-1, 2, 2).mean(axis=1)
        objects = [tile.owns(centres).sum() for tile in layout.tiles]
        yield list(layout.inputs(read_rgb(example.path)))[np.argmax(objects)]
