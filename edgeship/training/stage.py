"""The train stage."""

import hashlib
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgeship.formats.dataset import Dataset, spread
from edgeship.formats.folders import beside, check_replaceable, files_digest, text_digest
from edgeship.formats.model import ModelSpec, TrainingLog
from edgeship.metrics.detection import GroundTruth
from edgeship.settings import TrainSettings
from edgeship.terminal import say
from edgeship.training.canvas import choose_canvas
from edgeship.training.checkpoints import Checkpoints
from edgeship.training.cluster import choose_strategy, is_chief, task_name
from edgeship.training.crops import Crops
from edgeship.training.initial_weights import backbone_weights, earlier_model, with_classes
from edgeship.training.loop import Trainer
from edgeship.training.model_folder import write_model
from edgeship.training.networks import NETWORKS
from edgeship.training.networks.layers import Weights
from edgeship.training.networks.ssd import SSD
from edgeship.training.recipe import Recipe, choose_recipe, design_model

VALIDATION_IMAGES = 300


def train(dataset: Path, settings: TrainSettings, out: Path) -> bool:
    """False on a worker of a cluster, where only the chief writes the model."""
    check_replaceable(out)
    data = Dataset(dataset)
    data.examples("test")  # A split with no boxes should not be found only after the training.
    if settings.pipeline_config or settings.exported_model:
        from edgeship.training.od_api.back_end import train_or_import

        train_or_import(data, settings, out)
        return True
    return _train_ssd(data, settings, out)


def _train_ssd(dataset: Dataset, settings: TrainSettings, out: Path) -> bool:
    strategy = choose_strategy()
    examples = dataset.examples("train")
    validation = GroundTruth(spread(dataset.examples("val"), VALIDATION_IMAGES), dataset.classes)
    if settings.start_from:
        earlier, settings, given = earlier_model(settings)
        spec, given = (
            earlier.model_copy(update={"classes": dataset.classes}),
            with_classes(given, earlier, dataset.classes),
        )
    else:
        spec = design_model(examples, dataset.classes, settings)
        given = backbone_weights(NETWORKS[spec.network], settings.weights)
    recipe = choose_recipe(examples, spec, settings)
    with strategy.scope():
        model = build_model(spec, recipe, given)
    _announce(spec, recipe, strategy)
    trainer = Trainer(model, Crops(examples, spec, recipe), validation, strategy)
    root = beside(out, f"checkpoints-{task_name(strategy)}")
    checkpoints = Checkpoints(root, _run_key(dataset, model, recipe, strategy), model.weights, trainer.optimiser)
    progress = trainer.fit(checkpoints)
    if is_chief(strategy):
        weights = model.weights.arrays()
        parameters = sum(value.size for name, value in weights.items() if ".running_" not in name)
        log = TrainingLog(
            recipe=recipe.model_dump(), curves=progress.curves, best_step=progress.best_step, parameters=parameters
        )
        final = build_model(spec, recipe, weights)
        canvas = None if NETWORKS[spec.network].input_size else choose_canvas(examples, spec)
        write_model(out, dataset, final.freeze(), spec, log, weights, small=canvas and final.freeze(canvas))
    checkpoints.discard()
    return is_chief(strategy)


def build_model(spec: ModelSpec, recipe: Recipe, given: dict[str, np.ndarray]) -> SSD:
    rates = NETWORKS[spec.network].backbone_rates if recipe.pretrained else {}
    model = SSD(spec, Weights(given, recipe.seed), recipe.width, rates)
    model(tf.zeros((1, recipe.crop, recipe.crop, 3)))
    return model


def _run_key(dataset: Dataset, model: SSD, recipe: Recipe, strategy: tf.distribute.Strategy) -> str:
    code = Path(__file__).parent
    start = hashlib.sha256(b"".join(value.tobytes() for value in model.weights.arrays().values())).hexdigest()
    parts = (model.spec.model_dump_json(), recipe.model_dump_json(), str(strategy.num_replicas_in_sync))
    return text_digest([dataset.info.digest, start, files_digest(code, code.rglob("*.py")), *parts])


def _announce(spec: ModelSpec, recipe: Recipe, strategy: tf.distribute.Strategy) -> None:
    height, width = spec.input_size
    plan = f"tiles at scale {spec.plan.scale:g}" if spec.plan.mode == "tile" else "whole frames"
    device, replicas = "GPU" if tf.config.list_physical_devices("GPU") else "CPU", strategy.num_replicas_in_sync
    devices = f"the {device}" if replicas == 1 else f"{replicas} {device}s"
    say(
        f"Training {spec.network} for {width}x{height} {plan}: {recipe.steps} steps of {recipe.batch_size} "
        f"crops of {recipe.crop} px, on {devices}."
    )
