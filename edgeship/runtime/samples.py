"""Network inputs made from a dataset's images, for calibrating, fitting and comparing."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgeship.formats.dataset import Example, spread
from edgeship.formats.images import read_rgb
from edgeship.formats.model import ModelSpec, Size
from edgeship.runtime.detections import centred_in
from edgeship.runtime.framing import framing
from edgeship.runtime.mosaic import Mosaic, largest_region
from edgeship.runtime.regions import MARGIN, Regions, regions_around


def sample_inputs(examples: Sequence[Example], spec: ModelSpec, most: int) -> Iterator[np.ndarray]:
    """One per image. Of a tiled image, the tile with the most objects, since those set the value ranges."""
    for example in spread(examples, most):
        layout = framing(spec.plan, spec.input_size, example.size)
        territories = np.array([tile.territory for tile in layout.tiles])
        objects = centred_in(example.xyxy * layout.scale_xyxy, territories).sum(axis=0)
        yield list(layout.inputs(read_rgb(example.path)))[np.argmax(objects)]


def sample_mosaics(examples: Sequence[Example], spec: ModelSpec, canvas: Size, most: int) -> Iterator[np.ndarray]:
    """One per image: the first canvas of the regions around its objects, or else its corner."""
    for example in spread(examples, most):
        layout = framing(spec.plan, spec.input_size, example.size)
        largest = largest_region(layout, canvas)
        regions, _ = regions_around(example.xyxy, MARGIN, example.size, largest)
        corner = Regions.whole((min(int(largest[0]), example.size[0]), min(int(largest[1]), example.size[1])))
        mosaics = (Mosaic.of(each, layout, canvas) for each in (regions, corner))
        yield next(next(each for each in mosaics if each.pixels).inputs(layout.scaled(read_rgb(example.path))))[0]
