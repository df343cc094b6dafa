"""Every network on one dataset: parameters, training time, test accuracy and engine latency."""

import time
from pathlib import Path

import typer

from benchmarks.common import show, side_by_side, workspace
from edgeship import Detector
from edgeship.formats.dataset import Dataset
from edgeship.formats.images import read_rgb
from edgeship.formats.model import TrainingLog
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.settings import TargetSettings, TrainSettings

ROWS = {
    "mobilenet_v4": {},
    "mobilenet_v2": {"network": "mobilenet_v2"},
    "ssd300_vgg16": {"network": "ssd300_vgg16"},
    "mobilenet_v2, from scratch": {"network": "mobilenet_v2", "weights": "none"},
    "parnet, from scratch": {"network": "parnet"},
}


def main(dataset: Path, steps: int | None = None, vgg_steps: int = 100) -> None:
    """A step of VGG-16 takes seconds on a CPU, so it has its own number."""
    with workspace() as scratch:
        from edgeship.conversion.stage import convert
        from edgeship.training.stage import train

        truth, rows = GroundTruth(Dataset(dataset).examples("test"), Dataset(dataset).classes), []
        for name, own in ROWS.items():
            started = time.perf_counter()
            train(dataset, TrainSettings(**own, steps=vgg_steps if "vgg" in name else steps), scratch / "model")
            seconds, log = time.perf_counter() - started, TrainingLog.read(scratch / "model")
            convert(dataset, scratch / "model", None, "openvino-fp32", TargetSettings(), scratch / "engine")
            accuracy = truth.score_detector(Detector.load(scratch / "engine", SCORING_MIN_SCORE))
            ms = side_by_side(
                {name: Detector.load(scratch / "engine", threads=1)}, [read_rgb(truth.examples[0].path)], rounds=9
            )
            scores = (f"{accuracy.map50:.3f}", f"{accuracy.map50_95:.3f}")
            rows.append(
                [name, f"{log.parameters / 1e6:.2f}", log.recipe["steps"], round(seconds), *scores, f"{ms[name]:.1f}"]
            )
        show(["Network", "Parameters, M", "Steps", "Training, s", "mAP50", "mAP50-95", "OpenVINO fp32, ms"], rows)


if __name__ == "__main__":
    typer.run(main)
