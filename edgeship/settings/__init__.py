"""Every setting, as one typed tree. Each stage is given only its own section."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)

Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Side = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]
StageName = Literal[
    "inspect", "ingest", "train", "split", "evaluate", "robustness", "compare", "gate", "record", "push"
]
TargetName = Literal[
    "onnx-fp32",
    "openvino-fp32",
    "openvino-fp16",
    "openvino-int8",
    "tflite-fp32",
    "tflite-fp16",
    "tflite-int8",
    "tensorrt-fp32",
    "tensorrt-fp16",
    "tensorrt-int8",
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class IngestSettings(Section):
    val_share: float = Field(0.15, gt=0, lt=0.5)
    """The share of images that chooses checkpoints and int8 layers, where the data names no such split."""
    test_share: float = Field(0.15, gt=0, lt=0.5)
    """The share of images that is reported and gated on, where the data names no such split."""
    rename: dict[Text, Text] = {}
    """New names by old name. Classes with one new name are merged."""
    drop: tuple[Text, ...] = ()
    """Classes whose boxes become background."""
    ignore: tuple[Text, ...] = ()
    """Classes whose boxes become regions that are neither object nor background."""
    wrong_sizes: Literal["refuse", "rescale", "keep"] = "refuse"
    """If labels give another size than the image's: `rescale` the boxes, as after resizing, or `keep` them."""
    frames: Literal["detect", "all", "none"] = "detect"
    """Which numbered series of images are a video's frames, to be kept in one split. `detect`: those that look so."""

    @field_validator("drop", "ignore", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [name.strip() for name in str(names).split(",")] if isinstance(names, str | int) else names or ()


class TrainSettings(Section):
    network: Literal["mobilenet_v4", "mobilenet_v2", "ssd300_vgg16", "parnet"] = "mobilenet_v4"
    """The backbone and its head."""
    weights: str = "imagenet"
    """`imagenet` downloads the backbone's weights by name; `none` starts from scratch; or a timm .safetensors file."""
    start_from: str | None = None
    """A model folder or a release to go on from. Classes may have been added since."""
    loss: Literal["centred", "multibox"] | None = None
    """`multibox` is SSD's softmax and smooth L1 with 3:1 hard negatives. Unset: the network's own."""
    width: float | None = Field(None, ge=0.05, le=4)
    """Scales the channels of `parnet`, and of `ssd300_vgg16` from scratch. Time grows with its square."""
    input_size: tuple[Side, Side] | None = None
    """[height, width], in multiples of 32. Unset: just enough for the small objects. Latency grows with the area."""
    tiles: bool | None = None
    """Run on overlapping tiles, not on the resized frame. Unset: where resizing would lose the small objects."""
    steps: int | None = Field(None, ge=1, le=10_000_000)
    """Unset: follows the amount of data. More steps cost time and usually gain accuracy."""
    batch_size: int | None = Field(None, ge=1, le=1024)
    """Crops per step on each GPU or worker. Unset: follows the crop size."""
    learning_rate: PositiveFloat | None = None
    """The peak rate. Unset: the network's own."""
    flip_vertical: bool = False
    """Also train on upside-down crops. Helps with views from straight above."""
    seed: int = Field(0, ge=0)
    """Fixes the initial weights and every crop."""
    pipeline_config: str | None = None
    """Train this TF Object Detection API config instead, with your installed `object_detection` package."""
    python: str | None = None
    """The interpreter that has `object_detection`. Unset: edgeship's own."""
    exported_model: str | None = None
    """Train nothing: import this folder from the Object Detection API's TF 2 exporter."""
    label_map: str | None = None
    """The .pbtxt file that `exported_model` was trained with."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        chosen = [name for name in ("start_from", "pipeline_config", "exported_model") if getattr(self, name)]
        if len(chosen) > 1:
            raise ValueError(f"{' and '.join(chosen)} exclude each other")
        return self


class TargetSettings(Section):
    calibration_images: int = Field(64, ge=1, le=2000)
    """int8 only: training images from which value ranges are taken. More take longer."""
    max_int8_drop: Share = 0.005
    """int8 only: the validation mAP50-95 it may cost before sensitive layers are kept in floating point."""


class SplitSettings(Section):
    cut: str | None = None
    """A name from `edgeship split cuts`. Unset: the cut with the smallest tensor."""
    bits: int = Field(4, ge=2, le=8)
    """Bits per value sent."""
    channels: PositiveInt | None = None
    """Values sent per position. Unset: what fits in the input's bytes as a JPEG, or more if the features need it."""
    min_packets: int = Field(48, ge=1, le=4096)
    """A frame is spread over at least this many packets, so that no one burst takes it all. Each costs a header."""
    steps: int | None = Field(None, ge=1, le=1_000_000)
    """Steps of fitting the concealer. Unset: 1,500, or fewer for a heavy network."""


class RobustnessSettings(Section):
    baselines: tuple[Literal["none", "telea", "navier-stokes", "caltec", "silrtc-50", "silrtc-250"], ...] = (
        "none",
        "telea",
        "navier-stokes",
    )
    """The paper's concealers to score beside ours. SiLRTC takes seconds per frame."""
    loss_percents: tuple[Annotated[int, Field(ge=1, le=90)], ...] = Field((5, 10, 15, 20, 25, 30), min_length=1)
    """Independent loss rates. The highest is also run in bursts and with every seed."""
    burst_length: float = Field(5, ge=2, le=100)
    """Mean packets lost in a row, on the bursty channel."""
    trace: str | None = None
    """A recorded channel to score too: a text file of 1 (arrived) and 0 (lost), one per packet."""
    seeds: int = Field(3, ge=1, le=100)
    """Draws of the channel at the highest rate, whose spread is reported."""
    images: PositiveInt = 100
    """At most this many test images are used. Time grows with it."""


class Limits(Section):
    required: bool | None = None
    """Unset: a failed engine stops the release. `true`: so does one that cannot run here. `false`: it is left out."""
    min_map50: Share = 0.25
    """An engine below this test mAP50 is useless."""
    max_drop: Share | None = None
    """The test mAP50-95 that an engine may lose. Unset: 0.02, or more if the test split is too small to show that."""
    max_loss_drop: Share = 0.1
    """The mAP50 that split inference may lose at the highest packet-loss rate, and detection in regions."""
    max_milliseconds: PositiveFloat | None = None
    """The median time from a frame to its boxes, on the machine that scores the engine. Unset: no limit."""
    max_megabytes: PositiveFloat | None = None
    """The size of an engine's graph. Unset: no limit."""


class GateSettings(Limits):
    in_service: str | None = None
    """A folder, a registry reference, `champion` or `none`. Unset: the release that push.reference would replace."""
    max_regression: Share = 0.02
    """A significant loss of mAP50-95 against the model in service stops the release if it is larger than this."""
    targets: dict[TargetName, Limits] = {}
    """Per target, limits that replace those above."""

    @field_serializer("targets")
    def _only_those_set(self, targets: dict[TargetName, Limits]) -> dict[TargetName, dict[str, Any]]:
        return {target: limits.model_dump(exclude_unset=True) for target, limits in targets.items()}

    def limits(self, target: str) -> Limits:
        own = [limits.model_dump(exclude_unset=True) for name, limits in self.targets.items() if name == target]
        return self.model_copy(update=own[0]) if own else self


class PushSettings(Section):
    reference: str | None = None
    """Where a release that passed is pushed, as `host/name:tag`. Unset: it stays in its folder."""
    plain_http: bool = False
    """Talk to the registry without TLS."""
    key: str | None = None
    """A private key's PEM file, to sign the release with."""


class Node(Section):
    cpus: PositiveFloat | None = None
    gigabytes: PositiveFloat | None = None
    gpus: int = Field(0, ge=0)
    selector: dict[str, Text] = {}
    image: str | None = None


class KubeflowSettings(Section):
    image: str | None = None
    """The image that the tasks run in. Unset: $EDGESHIP_IMAGE, or else edgeship:VERSION."""
    nodes: dict[StageName | TargetName, Node] = {}
    """By stage or by target: its `cpus`, `gigabytes`, `gpus`, node `selector` and `image`."""
    retries: int = Field(2, ge=0, le=10)
    """How often a task that failed is tried again."""
    volume: str | None = None
    """A volume claim to mount at /data, for data and for the files that settings name."""


DEFAULT_TARGETS: tuple[TargetName, ...] = ("onnx-fp32", "openvino-int8", "tflite-int8", "tensorrt-fp16")


class Settings(Section):
    ingest: IngestSettings = IngestSettings()
    train: TrainSettings = TrainSettings()
    targets: dict[TargetName, TargetSettings] = Field(dict.fromkeys(DEFAULT_TARGETS, TargetSettings()), min_length=1)
    """The engines to make, each with its own settings."""
    split: SplitSettings = SplitSettings()
    robustness: RobustnessSettings = RobustnessSettings()
    gate: GateSettings = GateSettings()
    push: PushSettings = PushSettings()
    kubeflow: KubeflowSettings = KubeflowSettings()
