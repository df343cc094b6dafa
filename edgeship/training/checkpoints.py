"""What an interrupted run needs in order to go on."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

import tensorflow as tf

from edgeship.training.networks.layers import Weights
from edgeship.training.optimiser import Optimiser


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_map: float = -1.0
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def note(self, **values: float) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append((self.step, value))


class Checkpoints:
    """`key` is a digest of the data, the settings and the code, so no other run's checkpoint is ever found."""

    def __init__(self, root: Path, key: str, weights: Weights, optimiser: Optimiser) -> None:
        self._root, self._weights = root, weights
        self._folder = root / key.removeprefix("sha256:")[:16]
        self._best = {name: tf.Variable(value, trainable=False) for name, value in weights.arrays().items()}
        self._progress = tf.Variable("")
        self._checkpoint = tf.train.Checkpoint(
            weights=dict(weights.variables),
            optimisers=list(optimiser.optimisers),
            best=dict(self._best),
            progress=self._progress,
        )
        self._manager = tf.train.CheckpointManager(self._checkpoint, str(self._folder), max_to_keep=1)

    def saved_step(self) -> int:
        latest = self._manager.latest_checkpoint
        return int(latest.rpartition("-")[2]) if latest else 0

    def restore(self) -> Progress:
        self._checkpoint.restore(self._manager.latest_checkpoint).expect_partial()
        return Progress(**json.loads(self._progress.numpy()))

    def save(self, progress: Progress) -> None:
        self._progress.assign(json.dumps(asdict(progress)))
        self._manager.save(progress.step)

    def keep_as_best(self) -> None:
        for name, variable in self._weights.variables.items():
            self._best[name].assign(variable)

    def go_back_to_best(self) -> None:
        for name, variable in self._weights.variables.items():
            variable.assign(self._best[name])

    def discard(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
