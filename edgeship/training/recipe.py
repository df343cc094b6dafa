"""Chooses the inference plan, the anchors and the schedule from the training data."""

import math
from collections.abc import Sequence

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import Example
from edgeship.formats.model import AnchorLevel, AnchorRule, ModelSpec, Plan, Size
from edgeship.formats.record import Frozen
from edgeship.runtime.framing import framing
from edgeship.settings import TrainSettings
from edgeship.training.networks import NETWORKS

# Sides of boxes, in input pixels.
COMFORTABLE_SIDE = 20
SMALLEST_SIDE_FOR_STRIDE_8 = 14
SMALLEST_SIDE = 8
LARGEST_SIDE_FOR_STRIDE_32 = 256
SIDE_PER_STRIDE = 4

SHORTEST_LONG_SIDE = 320
LARGEST_INPUT_AREA = 960 * 544
TILE = (512, 640)
SMALLEST_CROP = 96
PIXELS_PER_STEP = 8 * 192**2
BOX_SCALES = {"centred": (4.0, 4.0, 1.0, 1.0), "multibox": (10.0, 10.0, 5.0, 5.0)}
# Classes with fewer boxes are too uncertain to set the scale for all.
BOXES_TO_COUNT = 20


class Recipe(Frozen):
    loss: str
    width: float
    pretrained: bool
    crop: int
    batch_size: int
    crops_per_image: int
    steps: int
    learning_rate: float
    flip_vertical: bool
    seed: int


def design_model(examples: Sequence[Example], classes: Sequence[str], settings: TrainSettings) -> ModelSpec:
    network = NETWORKS[settings.network]
    if network.input_size and settings.input_size:
        raise EdgeshipError(f"{settings.network} has the fixed input {network.input_size}. Unset train.input_size.")
    plan, input_size = _choose_plan(examples, network.input_size or settings.input_size, settings.tiles)
    loss = settings.loss or network.loss
    levels = network.levels or _choose_levels(*_scaled_boxes(examples, plan, input_size), several=loss == "multibox")
    return ModelSpec(
        classes=tuple(classes),
        network=settings.network,
        input_size=input_size,
        plan=plan,
        anchors=AnchorRule(levels=levels, box_scales=BOX_SCALES[loss]),
        scoring="softmax" if loss == "multibox" else "sigmoid",
    )


def choose_recipe(examples: Sequence[Example], spec: ModelSpec, settings: TrainSettings) -> Recipe:
    network = NETWORKS[spec.network]
    if settings.width and not network.width:
        raise EdgeshipError(f"{spec.network} cannot be scaled. Unset train.width.")
    crop = network.input_size[0] if network.input_size else _choose_crop(examples, spec)
    pixels = [math.prod(framing(spec.plan, spec.input_size, example.size).scaled_size) for example in examples]
    batch_size = settings.batch_size or max(4, round(PIXELS_PER_STEP / crop**2))
    return Recipe(
        loss="multibox" if spec.scoring == "softmax" else "centred",
        width=settings.width or network.width or 1.0,
        pretrained=bool(network.backbone_rates) and settings.weights != "none",
        crop=crop,
        batch_size=batch_size,
        # Decoding a large frame costs more than a step, so each one yields several crops.
        crops_per_image=int(np.clip(round(np.median(pixels) / crop**2 / 8), 1, max(1, batch_size // 4))),
        # More data earns more steps, but fewer passes over it.
        steps=settings.steps or int(np.clip(round(1650 * (sum(pixels) / 25e6) ** 0.7, -2), 600, 60_000)),
        learning_rate=settings.learning_rate or network.learning_rate,
        flip_vertical=settings.flip_vertical,
        seed=settings.seed,
    )


def _choose_crop(examples: Sequence[Example], spec: ModelSpec) -> int:
    """Many small crops show a step more scenes than a few large ones, but objects need some room around them."""
    sizes, class_ids = _scaled_boxes(examples, spec.plan, spec.input_size)
    usual, (_, large) = np.median(sizes.max(axis=1)), _side_range(sizes, class_ids)
    return _round_up(np.clip(max(2.6 * usual, 0.7 * large), SMALLEST_CROP, max(*spec.input_size, SMALLEST_CROP)))


def _choose_plan(examples: Sequence[Example], input_size: Size | None, tiles: bool | None) -> tuple[Plan, Size]:
    """Shrinks frames as far as the small objects allow. What is still too large for one input is tiled."""
    height, width = sorted((example.size for example in examples), key=math.prod)[len(examples) // 2]
    small, _ = _side_range(*_scaled_boxes(examples, Plan(), (height, width)))
    long_side = max(height, width)
    wanted = np.clip(COMFORTABLE_SIDE / small * long_side, min(SHORTEST_LONG_SIDE, long_side), long_side)
    # The estimate is too rough to be worth a larger input for a few percent.
    scale = min(1, _round_up(max(wanted / 1.05, min(SHORTEST_LONG_SIDE, long_side))) / long_side)
    if tiles is None:
        tiles = input_size is None and height * width * scale**2 > LARGEST_INPUT_AREA
    if not tiles:
        scale = min(scale, math.sqrt(LARGEST_INPUT_AREA / (height * width)))
        return Plan(), input_size or (_round_up(height * scale), _round_up(width * scale))
    input_size = input_size or TILE
    small, large = _side_range(*_scaled_boxes(examples, Plan(mode="tile"), input_size))
    # An object is found whole only if it fits in the overlap, which must stay under half a tile.
    room = min(input_size) / 2
    scale = min(1, COMFORTABLE_SIDE / small, max(room / large, SMALLEST_SIDE / small))
    return Plan(mode="tile", scale=round(scale, 3), overlap=math.ceil(min(large * scale, room))), input_size


def _scaled_boxes(examples: Sequence[Example], plan: Plan, input_size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The width and height of every object as the network sees it, and its class."""
    xyxy = np.concatenate(
        [each.xyxy[~each.ignored] * framing(plan, input_size, each.size).scale_xyxy for each in examples]
    )
    return xyxy[:, 2:] - xyxy[:, :2], np.concatenate([each.class_ids[~each.ignored] for each in examples])


def _side_range(sizes: np.ndarray, class_ids: np.ndarray) -> tuple[float, float]:
    """The small objects of the smallest class, and the large ones of the largest: mAP weighs classes equally."""
    counts = np.bincount(class_ids)
    groups = [sizes[class_ids == class_id] for class_id in np.flatnonzero(counts >= BOXES_TO_COUNT)] or [sizes]
    small = min(np.percentile(np.sqrt(group.prod(axis=1)), 10) for group in groups)
    return float(small), float(max(np.percentile(group.max(axis=1), 95) for group in groups))


def _choose_levels(sizes: np.ndarray, class_ids: np.ndarray, several: bool) -> tuple[AnchorLevel, ...]:
    small, large = _side_range(sizes, class_ids)
    strides = [4] * (small < SMALLEST_SIDE_FOR_STRIDE_8) + [8, 16, 32] + [64] * (large > LARGEST_SIDE_FOR_STRIDE_32)
    log_sides = np.log(sizes).mean(axis=1)
    nearest = np.abs(log_sides[:, None] - np.log(SIDE_PER_STRIDE * np.array(strides))).argmin(axis=1)
    levels = []
    for index, stride in enumerate(strides):
        own = sizes[nearest == index]
        typical = np.median(own, axis=0) if len(own) else np.full(2, SIDE_PER_STRIDE * stride)
        # Matching by IoU with the anchor needs several shapes; the centred loss does not.
        shapes = [(s * r, s / r) for s in (0.8, 1.25) for r in (0.7, 1, 1 / 0.7)] if several else [(1.0, 1.0)]
        anchors = (typical * np.array(shapes)).round(1).tolist()
        levels.append(AnchorLevel(stride=(stride, stride), offset=(stride / 2, stride / 2), sizes=anchors))
    return tuple(levels)


def _round_up(length: float) -> int:
    return max(64, 32 * math.ceil(length / 32 - 1e-6))
