"""From features to a few bits per value: a fitted projection, then levels that are closest near zero."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeship.formats.arrays import read_arrays
from edgeship.formats.split import PROJECTION


def level_step(bits: int) -> float:
    """Levels are evenly spaced in asinh(value): objects are the outliers of a feature map, and must not be clipped."""
    return 2 * np.arcsinh(2.0 * bits).item() / (2**bits - 1)


def levels(bits: int) -> np.ndarray:
    """The value of each code."""
    return np.sinh((np.arange(2**bits, dtype=np.float32) - (2**bits - 1) / 2) * level_step(bits))


def quantise(values: np.ndarray, bits: int) -> np.ndarray:
    return (np.arcsinh(values) / level_step(bits) + 2 ** (bits - 1)).clip(0, 2**bits - 1).astype(np.uint8)


@dataclass(frozen=True)
class Projection:
    matrix: np.ndarray
    """Feature channels × channels sent."""
    bias: np.ndarray

    @classmethod
    def read(cls, folder: Path) -> "Projection":
        return cls(**read_arrays(folder / PROJECTION))

    def write(self, folder: Path) -> None:
        np.savez(folder / PROJECTION, matrix=self.matrix, bias=self.bias)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features.reshape(-1, len(self.matrix)) @ self.matrix + self.bias).reshape(*features.shape[:-1], -1)
