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
    def steady_map50_95(self) -> float:
        """Over the classes with enough boxes to judge, if there are any, so that no decision turns on a handful."""
        steady = [each for each in self.classes.values() if each.boxes >= BOXES_TO_JUDGE_A_CLASS]
        return statistics.fmean(each.ap50_95 for each in steady) if steady else self.map50_95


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
    """By target, and for `split`."""
    model: Score
    engines: dict[str, Score]
    robustness: Robustness

    @property
    def objections(self) -> list[str]:
        return [
            f"{name}: {reason}"
            for name, each in self.verdicts.items()
            if each.blocks_release
            for reason in each.reasons
        ]
