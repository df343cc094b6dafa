"""AdamW with a warm-up and a cosine decay, over weights that each have a share of the learning rate."""

import tensorflow as tf
from official.modeling.optimization import legacy_adamw, lr_schedule

from edgeship.training.networks.layers import Weights

WARM_UP_SHARE = 0.05
WEIGHT_DECAY = 0.05
LARGEST_GRADIENT = 10.0


class Optimiser:
    def __init__(self, weights: Weights, learning_rate: float, steps: int) -> None:
        shares = sorted(set(weights.learning_rates.values()))
        self.groups = [
            [weights.variables[name] for name, own in weights.learning_rates.items() if own == share]
            for share in shares
        ]
        self.adams = [_adam(learning_rate * share, steps) for share in shares]

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        gradients = tape.gradient(loss, self.groups, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        for adam, own, variables in zip(self.adams, gradients, self.groups, strict=True):
            adam.apply_gradients(zip(own, variables, strict=True))


def _adam(peak: float, steps: int) -> legacy_adamw.AdamWeightDecay:
    decay = lr_schedule.CosineDecayWithOffset(initial_learning_rate=peak, decay_steps=steps, alpha=0.01)
    return legacy_adamw.AdamWeightDecay(
        lr_schedule.LinearWarmup(decay, max(1, round(WARM_UP_SHARE * steps)), warmup_learning_rate=peak / 100),
        weight_decay_rate=WEIGHT_DECAY,
        exclude_from_weight_decay=["vector"],
        gradient_clip_norm=LARGEST_GRADIENT,
    )
