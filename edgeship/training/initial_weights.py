"""Where training starts: ImageNet weights, or an earlier model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import WEIGHTS, ModelSpec, TrainingLog
from edgeship.registry.fetch import model_of
from edgeship.settings import TrainSettings
from edgeship.training.networks import NETWORKS, Network
from edgeship.training.networks.ssd import INITIAL_LOGIT
from edgeship.training.stored_weights import download, read_weights


def backbone_weights(network: Network, source: str) -> dict[str, np.ndarray]:
    """`source` is the setting train.weights."""
    if source == "none" or (source == "imagenet" and network.imagenet is None):
        return {}
    stored = read_weights(download(str(network.imagenet)) if source == "imagenet" else Path(source))
    # PyTorch keeps kernels as (out, in, height, width).
    weights = {name: value.transpose(2, 3, 1, 0) if value.ndim == 4 else value for name, value in stored.items()}
    try:
        return {**weights, **network.port(weights)}
    except KeyError as error:
        raise EdgeshipError(f"{source} lacks the weight {error}. Use the weights of {network.imagenet}.") from None


def earlier_model(settings: TrainSettings) -> tuple[ModelSpec, TrainSettings, dict[str, np.ndarray]]:
    """The model in train.start_from, the settings that fit it, and its weights."""
    with model_of(Path(str(settings.start_from))) as folder:
        spec, recipe = ModelSpec.read(folder), TrainingLog.read(folder).recipe
        if spec.network not in NETWORKS:
            raise EdgeshipError(
                f"{settings.start_from} came from the Object Detection API. Go on from its checkpoint, "
                "as fine_tune_checkpoint in train.pipeline_config."
            )
        weights = read_weights(folder / WEIGHTS)
    fixed = [name for name in ("loss", "width", "input_size", "tiles") if getattr(settings, name) is not None]
    if fixed:
        raise EdgeshipError(f"train.start_from keeps the earlier model's design. Unset train.{fixed[0]}.")
    width = recipe["width"] if NETWORKS[spec.network].width else None
    inherited = {"network": spec.network, "width": width, "weights": "imagenet" if recipe["pretrained"] else "none"}
    return spec, settings.model_copy(update=inherited), weights


def with_classes(
    weights: Mapping[str, np.ndarray], earlier: ModelSpec, classes: Sequence[str]
) -> dict[str, np.ndarray]:
    """Moves each class's prediction weights to its new place, by name. A new class starts as never seen."""
    background = [None] if earlier.scoring == "softmax" else []
    before, after = [*background, *earlier.classes], [*background, *classes]
    sources = [before.index(name) if name in before else len(before) for name in after]

    def moved(value: np.ndarray) -> np.ndarray:
        by_class = value.reshape(*value.shape[:-1], -1, len(before))
        unseen = np.full_like(by_class[..., :1], INITIAL_LOGIT if value.ndim == 1 else 0)
        return np.concatenate([by_class, unseen], axis=-1)[..., sources].reshape(*value.shape[:-1], -1)

    return {name: moved(value) if name.startswith("scores.") else value for name, value in weights.items()}
