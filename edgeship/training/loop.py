"""The training loop: steps, validation, checkpoints and the progress bar."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from edgeship.errors import EdgeshipError
from edgeship.formats.scores import Accuracy
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.runtime.detector import Detector
from edgeship.terminal import progress as progress_bar
from edgeship.terminal import say
from edgeship.training.checkpoints import Checkpoints, Progress
from edgeship.training.cluster import all_agree
from edgeship.training.crops import Batch, Crops
from edgeship.training.losses import LOSSES, Anchors
from edgeship.training.networks.ssd import SSD
from edgeship.training.optimiser import Optimiser

# Shares of the schedule. The best checkpoint is nearly always a late one.
VALIDATE_AT = (0.15, 0.35, 0.55, 0.7, 0.8, 0.9, 1.0)
CURVE_POINTS = 100
CHECKPOINT_SECONDS = 60


class Trainer:
    def __init__(self, model: SSD, crops: Crops, validation: GroundTruth, strategy: tf.distribute.Strategy) -> None:
        self.model, self.crops, self.validation, self.strategy = model, crops, validation, strategy
        self.recipe = recipe = crops.recipe
        self.anchors = Anchors.of(model.spec.anchors, (recipe.crop, recipe.crop))
        with strategy.scope():
            self.optimiser = Optimiser(model.weights, recipe.learning_rate, recipe.steps)
        self._step = tf.function(self._distributed_step, reduce_retracing=True, autograph=False)
        self._infer = tf.function(lambda image: model(tf.cast(image, tf.float32)), autograph=False)

    def fit(self, checkpoints: Checkpoints) -> Progress:
        """Leaves the model with the weights that did best on validation."""
        steps, state = self.recipe.steps, Progress()
        if all_agree(self.strategy, checkpoints.saved_step()) and checkpoints.saved_step():
            state = checkpoints.restore()
            say(f"Resuming at step {state.step} of {steps}.")
        validate_at = {math.ceil(share * steps) for share in VALIDATE_AT}
        started, saved = time.monotonic() - state.seconds, time.monotonic()
        recent = []
        with progress_bar("Training", steps, state.step) as bar:
            for batch in self._batches(state.step):
                state.step += 1
                recent.append(
                    self._checked({name: float(loss) for name, loss in self._step(batch).items()}, state.step)
                )
                if state.step % math.ceil(steps / CURVE_POINTS) == 0:
                    state.note(**{name: float(np.mean([each[name] for each in recent])) for name in recent[0]})
                    recent.clear()
                if state.step in validate_at:
                    accuracy = self._validate()
                    state.note(
                        val_map50=accuracy.map50, val_map50_95=accuracy.map50_95, seconds=time.monotonic() - started
                    )
                    bar.set_postfix_str(f"val mAP50 {accuracy.map50:.3f}", refresh=False)
                    if accuracy.map50_95 > state.best_map:
                        state.best_step, state.best_map = state.step, accuracy.map50_95
                        checkpoints.keep_as_best()
                if state.step in validate_at or self._checkpoint_is_due(state.step, saved):
                    saved, state.seconds = time.monotonic(), time.monotonic() - started
                    checkpoints.save(state)
                bar.update()
        checkpoints.go_back_to_best()
        return state

    def _checkpoint_is_due(self, step: int, saved: float) -> bool:
        # Workers must save at the same steps, and their clocks would not agree.
        return step % 500 == 0 if self.strategy.cluster_resolver else time.monotonic() - saved > CHECKPOINT_SECONDS

    def _batches(self, first: int) -> Iterator[Batch]:
        """Makes each batch while the step before it runs."""

        def distributed(step: int) -> Batch:
            return self.strategy.experimental_distribute_values_from_function(
                lambda context: Batch(*map(tf.constant, self.crops.batch(step, int(context.replica_id_in_sync_group))))
            )

        with ThreadPoolExecutor(1) as pool:
            upcoming = pool.submit(distributed, first)
            for step in range(first, self.recipe.steps):
                batch, upcoming = upcoming.result(), pool.submit(distributed, step + 1)
                yield batch

    def _distributed_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        losses = self.strategy.run(self._replica_step, (batch,))
        return {name: self.strategy.reduce("MEAN", loss, axis=None) for name, loss in losses.items()}

    def _replica_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            outputs = self.model(tf.cast(batch.images, tf.float32), training=True)
            losses = LOSSES[self.recipe.loss](outputs, batch, self.anchors)
            share = sum(losses.values()) / self.strategy.num_replicas_in_sync
        self.optimiser.descend(tape, share)
        return losses

    def _checked(self, losses: dict[str, float], step: int) -> dict[str, float]:
        broken = [name for name, loss in losses.items() if not math.isfinite(loss)]
        if broken:
            cause = (
                "The starting weights overflow. Check train.weights and train.start_from."
                if step == 1
                else f"Training diverged. Lower train.learning_rate from {self.recipe.learning_rate:g}."
            )
            raise EdgeshipError(f"The {broken[0].replace('_', ' ')} became {losses[broken[0]]} at step {step}. {cause}")
        return losses

    def _validate(self) -> Accuracy:
        def run(image: np.ndarray) -> dict[str, np.ndarray]:
            return {name: output.numpy() for name, output in self._infer(image).items()}

        return self.validation.score_detector(Detector(self.model.spec, run, SCORING_MIN_SCORE))
