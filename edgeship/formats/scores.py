"""What evaluation measured, and the gate's verdicts."""

import statistics
from typing import Literal

from edgeship.formats.model import Conversion
from edgeship.formats.record import Frozen, Record

OURS = "edgeship"
"""Among the methods of split inference."""
JPEG = "jpeg-erasure-coded"
ON_DEVICE = "on-device"
BOXES_TO_JUDGE_A_CLASS = 20
"""With fewer, a class's AP is mostly noise."""
SAMPLES, REPAIRS = "samples.jpg", "repairs.jpg"


class ClassAccuracy(Frozen):
    boxes: int
    ap50: float
    ap50_95: float


class Accuracy(Frozen):
    map50: float
    map50_95: float
    classes: dict[str, ClassAccuracy]

    @property
    def steady_classes(self) -> list[ClassAccuracy]:
        """Those with enough boxes to judge, if there are any, so that no decision turns on a handful."""
        return [each for each in self.classes.values() if each.boxes >= BOXES_TO_JUDGE_A_CLASS] or [
            *self.classes.values()
        ]

    @property
    def steady_map50_95(self) -> float:
        return statistics.fmean(each.ap50_95 for each in self.steady_classes)


class Tracking(Frozen):
    """On the test split's labelled video, with `edgeship track`'s defaults."""

    frames: int
    hota: float
    mota: float
    idf1: float
    mean_delay: float | None
    """In frames, at a precision of 0.8. None if the detector is never that precise."""


class Score(Record):
    """One engine, or the trained model, on the test split."""

    FILE = "score.json"
    FOLDER = "a score made by `edgeship evaluate`"

    target: str
    model_digest: str
    data_digest: str
    files_digest: str
    """Of the very files that were run."""
    megabytes: float
    accuracy: Accuracy | None = None
    milliseconds: float | None = None
    """The median time from a decoded frame to its boxes."""
    proxy: Accuracy | None = None
    """From ONNX Runtime, for an engine whose own runtime cannot run here."""
    split_map50: float | None = None
    """With this engine's edge half, and no packet lost."""
    regions_drop: float | None = None
    """The mAP50 that this engine's input for regions loses against its usual one, in the same regions."""
    tracking: Tracking | None = None
    conversion: Conversion | None = None
    problem: str | None = None
    """Why it was not run in its own runtime."""


class Spread(Frozen):
    """mAP50 over the seeds of one channel."""

    mean: float
    lowest: float
    highest: float


class Method(Frozen):
    """One way of getting a frame's detections, under each channel."""

    frame_bytes: int
    packets: int
    edge_ms: float
    conceal_ms: float | None = None
    independent: dict[int, Spread]
    """By loss in percent, from 0."""
    bursts: Spread
    trace: Spread | None = None
    mean_gain: float | None = None
    """The mean mAP50 above no recovery, over the range of independent loss."""


class Robustness(Record):
    FILE = "robustness.json"
    FOLDER = "a sweep made by `edgeship robustness`"

    model_digest: str
    data_digest: str
    files_digest: str
    images: int
    burst_length: float
    trace_loss: float | None = None
    methods: dict[str, Method]

    @property
    def highest_percent(self) -> int:
        return max(self.methods[OURS].independent)

    @property
    def unsplit_map50(self) -> float:
        return self.methods[ON_DEVICE].independent[0].mean


class Outcome(Frozen):
    f1: float
    frame_bytes: int
    """The mean."""


class Offloading(Record):
    FILE = "offloading.json"
    FOLDER = "a comparison made by `edgeship offload-score`"

    fps: float
    mbps: dict[str, float]
    """Of the links whose bandwidth is constant."""
    full_frame: Outcome
    """The server's engine on whole frames, and their size as JPEGs of quality 90."""
    policies: dict[str, dict[str, Outcome]]
    """By policy and link."""


class Rival(Frozen):
    """The model in service, and the new one beside it, over the classes that both know."""

    source: str
    digest: str
    target: str
    classes: tuple[str, ...]
    enough_boxes: bool
    """If no class has enough test boxes to judge, the figures are only reported."""
    map50_95: float
    new_map50_95: float
    interval: tuple[float, float]
    """Of the change, at 95%, by a paired bootstrap over the images."""

    @property
    def change(self) -> float:
        return self.new_map50_95 - self.map50_95

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"mAP50-95 is {self.new_map50_95:.3f} against {self.map50_95:.3f} for {self.digest[:19]} in service: "
            f"{self.change:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
        )


class Comparison(Record):
    FILE = "comparison.json"
    FOLDER = "a comparison made by `edgeship compare`"

    model_digest: str
    data_digest: str
    rival: Rival | None
    """None if no model is in service, or it could not be scored."""
    problem: str | None = None


class Verdict(Frozen):
    verdict: Literal["pass", "fail", "unverified-on-target"]
    reasons: tuple[str, ...] = ()
    blocks_release: bool = False


class Evaluation(Record):
    FILE = "metrics.json"
    FOLDER = "an evaluation made by `edgeship gate`"

    passed: bool
    generated_data: bool
    verdicts: dict[str, Verdict]
    """By target, for `split`, and for `in-service` if there is a model in service."""
    model: Score
    engines: dict[str, Score]
    robustness: Robustness
    in_service: Rival | None = None

    @property
    def objections(self) -> list[str]:
        return [
            f"{name}: {reason}"
            for name, each in self.verdicts.items()
            if each.blocks_release
            for reason in each.reasons
        ]
