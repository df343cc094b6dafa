"""Keeps an int8 engine within its accuracy budget, by leaving its most sensitive layers in floating point."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from edgeship.conversion.qdq import activation_ranges, with_qdq
from edgeship.conversion.targets import Job
from edgeship.formats.dataset import spread
from edgeship.graphs.frozen import CONVOLUTIONS
from edgeship.graphs.onnx_export import to_onnx
from edgeship.runtime.runners.onnx import open_runner

FLOAT_SHARES = (1 / 12, 1 / 4, 1 / 2, 1)
PROBES = 4


def within_budget(job: Job, drop_of: Callable[[Job], float], budget: float) -> Job:
    """The job with the fewest float layers whose drop is within `budget`. It is the last that `drop_of` saw."""
    if drop_of(job) <= budget:
        return job
    layers = by_sensitivity(job)
    for share in FLOAT_SHARES:
        job = replace(job, float_layers=layers[: math.ceil(share * len(layers))])
        if drop_of(job) <= budget:
            break
    return job


def by_sensitivity(job: Job) -> list[str]:
    """The layers, first the one whose rounding alone moves the outputs most. One ranking serves every runtime."""
    model, probes = to_onnx(job.graph), spread(job.calibration, PROBES)
    ranges, exact = activation_ranges(model, spread(job.calibration, 4 * PROBES)), list(map(job.graph.run, probes))

    def damage(layer: str) -> float:
        run = open_runner(with_qdq(model, ranges, replace(job, float_layers=[layer]).keeps_float).SerializeToString())
        pairs = zip(map(run, probes), exact, strict=True)
        return sum(
            np.square(found[name] - wanted[name]).mean() / (wanted[name].var() + 1e-9)
            for found, wanted in pairs
            for name in wanted
        )

    convolutions = [each for each in job.graph.graph.get_operations() if each.type in CONVOLUTIONS]
    convolutions.sort(key=lambda each: damage(_layer(each)), reverse=True)
    # A layer's input is rounded by the layer that makes it, in runtimes that fuse the two.
    return list(dict.fromkeys(_layer(each) for own in convolutions for each in (own, *_feeders(own.inputs[0].op))))


def _layer(convolution: tf.Operation) -> str:
    return convolution.name.rpartition("/")[0]


def _feeders(operation: tf.Operation) -> list[tf.Operation]:
    """The nearest convolution upstream along the first inputs, if there is one."""
    if operation.type in CONVOLUTIONS:
        return [operation]
    return _feeders(operation.inputs[0].op) if operation.inputs else []
