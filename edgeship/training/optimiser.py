"""AdamW with a warm-up and a cosine decay, over weights that each have a share of the learning rate."""

import tensorflow as tf
from official.modeling.optimization import legacy_adamw, lr_schedule

from edgeship.training.networks.layers import Weights

WARM_UP_SHARE = 0.05
WEIGHT_DECAY = 0.05
LARGEST_GRADIENT = 10.0


MUON = 0.0
MUON_B = 0.3
MOM = 0.9


class Optimiser:
    def __init__(self, weights: Weights, learning_rate: float, steps: int) -> None:
        rates = dict(weights.learning_rates)
        V = weights.variables
        self.mu = {n: rates.pop(n) for n in list(rates) if MUON and len(V[n].shape) == 4 and V[n].shape[2] > 1 and V[n].shape[3] >= 16}
        self.mv = [V[n] for n in self.mu]
        self.mom = [tf.Variable(tf.zeros_like(v)) for v in self.mv]
        self.size = [float(tf.norm(v)) * MUON * (1 if r == 1 else MUON_B) / learning_rate for v, r in zip(self.mv, self.mu.values())]
        shares = sorted(set(rates.values()))
        self.groups = [[V[name] for name, own in rates.items() if own == share] for share in shares]
        self.adams = [_adam(learning_rate * share, steps) for share in shares]

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        gradients, mg = tape.gradient(loss, (self.groups, self.mv), unconnected_gradients=tf.UnconnectedGradients.ZERO)
        lr = self.adams[-1].learning_rate(self.adams[-1].iterations)
        for g, v, m, size in zip(mg, self.mv, self.mom, self.size):
            x = tf.reshape(g + MOM * m.assign(MOM * m + g), (-1, v.shape[-1]))
            tall = x.shape[0] > x.shape[1]
            x = tf.transpose(x) if tall else x
            x = x / (tf.norm(x) + 1e-12)
            for _ in range(4):
                a = tf.matmul(x, x, transpose_b=True)
                x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
            k = x.shape[0] ** -0.5
            v.assign_sub(tf.reshape(tf.transpose(x) if tall else x, v.shape) * (lr * size * k) + v * (lr * WEIGHT_DECAY))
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
