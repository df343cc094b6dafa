"""The one interface to every runtime's converter."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from edgeship.errors import import_extra
from edgeship.graphs.frozen import FrozenGraph
from edgeship.runtime.runners import Runner, RuntimeMissing, open_runner


@dataclass(frozen=True)
class Job:
    graph: FrozenGraph
    precision: str
    calibration: Sequence[np.ndarray] = ()
    """For int8: inputs from training images."""
    float_layers: Collection[str] = ()
    """For int8: the name scopes of the layers to leave in floating point."""

    def keeps_float(self, node: str) -> bool:
        """Converters add to the names of TensorFlow's nodes, but keep their scopes."""
        return any(f"/{layer}/" in f"/{node.replace(';', '/')}" for layer in self.float_layers)


class Converter(Protocol):
    """A module of this package, named after its runtime."""

    RUNTIME_VERSION: str
    export: Callable[[Job, Path], None]


def converter(runtime: str) -> Converter:
    return cast(Converter, import_extra(f"edgeship.conversion.{runtime}", "pipeline"))


def own_or_proxy(path: Path, runtime: str) -> Runner:
    """ONNX Runtime stands in for a TensorRT that cannot run here."""
    try:
        return open_runner(path, runtime)
    except RuntimeMissing:
        return open_runner(path, "onnx")
