"""Where training runs: one device, a machine's GPUs, or the workers that TF_CONFIG names."""

import os

import tensorflow as tf

from edgeship.errors import EdgeshipError


def choose_strategy() -> tf.distribute.Strategy:
    """Call this before any other TensorFlow operation."""
    gpus = tf.config.list_physical_devices("GPU")
    if gpus:
        tf.config.experimental.enable_op_determinism()
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, TypeError) as error:
            raise EdgeshipError(f"TF_CONFIG does not describe a cluster: {error}") from error
    return tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy()


def task_name(strategy: tf.distribute.Strategy) -> str:
    resolver = strategy.cluster_resolver
    return f"{resolver.task_type}-{resolver.task_id}" if resolver else "local"


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.cluster_resolver is None or strategy.extended.should_checkpoint


def all_agree(strategy: tf.distribute.Strategy, value: int) -> bool:
    own = strategy.experimental_distribute_values_from_function(lambda _: tf.constant([value]))
    return len(set(strategy.gather(own, axis=0).numpy())) == 1
