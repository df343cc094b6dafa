"""Muon for the kernels that mix channels and AdamW for the rest, with a warm-up and a cosine decay."""

from collections import defaultdict
from typing import Any

import tensorflow as tf
import tf_keras
from official.modeling.optimization import legacy_adamw, lr_schedule

from edgeship.training.networks.layers import Weights

WARM_UP_SHARE = 0.05
WEIGHT_DECAY = 0.05
LARGEST_GRADIENT = 10.0
MOMENTUM = 0.9
MUON_RATE = 2.2
"""A step's size as a share of the kernel's norm, per unit of the learning rate."""
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_ROUNDS = 4


class Optimiser:
    """A part that has a share r of the learning rate gets r from Muon, and r³ from AdamW.

    AdamW moves every weight the same way, which shifts a pretrained layer's outputs far more.
    """

    def __init__(self, weights: Weights, learning_rate: float, steps: int, muon: bool = True) -> None:
        groups = defaultdict(list)
        for name, share in weights.learning_rates.items():
            variable = weights.variables[name]
            groups[muon and _mixes_channels(name, variable), share].append(variable)
        self.groups = list(groups.values())
        self.optimisers = [
            Muon(_schedule(learning_rate * share, steps))
            if mixes
            else _adam(_schedule(learning_rate * share**3, steps))
            for mixes, share in groups
        ]

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        gradients = tape.gradient(loss, self.groups, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        for optimiser, own, variables in zip(self.optimisers, gradients, self.groups, strict=True):
            optimiser.apply_gradients(zip(own, variables, strict=True))


class Muon(tf_keras.optimizers.legacy.Optimizer):
    """Steps along the momentum with its singular values made equal, so that no one direction takes the whole step."""

    def __init__(self, learning_rate: Any) -> None:
        super().__init__("Muon")
        self._set_hyper("learning_rate", learning_rate)
        self._set_hyper("decay", 0.0)

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        for variable in var_list:
            self.add_slot(variable, "momentum")

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: dict) -> tf.Operation:
        rate, momentum = apply_state[var.device, var.dtype.base_dtype]["lr_t"], self.get_slot(var, "momentum")
        direction = orthogonalise(grad + MOMENTUM * momentum.assign(MOMENTUM * momentum + grad))
        step = MUON_RATE * rate
        # Dividing keeps the kernel's norm, which steps at right angles to it would otherwise grow without end.
        return var.assign((var - step * tf.norm(var) * direction) * tf.math.rsqrt(1 + step**2), read_value=False)


def orthogonalise(kernel: tf.Tensor) -> tf.Tensor:
    """The same singular vectors with about equal values, and a norm of 1."""
    x = tf.reshape(kernel, (-1, kernel.shape[-1])) / (tf.norm(kernel) + 1e-12)
    tall, (linear, cubic, quintic) = x.shape[0] > x.shape[1], NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_ROUNDS):
        gram = tf.matmul(x, x, transpose_a=tall, transpose_b=not tall)
        polynomial = cubic * gram + quintic * gram @ gram
        x = linear * x + (x @ polynomial if tall else polynomial @ x)
    return tf.reshape(x, kernel.shape) / (tf.norm(x) + 1e-12)


def _mixes_channels(name: str, variable: tf.Variable) -> bool:
    """Prediction layers are left out: they start near zero, and must be free to grow."""
    return len(variable.shape) == 4 and variable.shape[2] > 1 and not name.startswith(("boxes.", "scores."))


def _schedule(peak: float, steps: int) -> lr_schedule.LinearWarmup:
    decay = lr_schedule.CosineDecayWithOffset(initial_learning_rate=peak, decay_steps=steps, alpha=0.01)
    return lr_schedule.LinearWarmup(decay, max(1, round(WARM_UP_SHARE * steps)), warmup_learning_rate=peak / 100)


def _adam(schedule: lr_schedule.LinearWarmup) -> legacy_adamw.AdamWeightDecay:
    return legacy_adamw.AdamWeightDecay(
        schedule,
        weight_decay_rate=WEIGHT_DECAY,
        exclude_from_weight_decay=["vector"],
        gradient_clip_norm=LARGEST_GRADIENT,
    )
