"""Time to accuracy: edgeship's defaults against the Object Detection API's MobileNetV2 FPNLite."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import show, workspace
from edgeship import Detections, Detector
from edgeship.formats.dataset import Dataset
from edgeship.formats.model import TrainingLog
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.settings import TrainSettings

PEERS = Path(__file__).with_name("peers")
Curve = list[tuple[float, float]]
"""Seconds since training was called, and validation mAP50-95."""


def imagenet_layers() -> dict[str, np.ndarray]:
    from edgeship.training.initial_weights import backbone_weights
    from edgeship.training.networks import NETWORKS

    weights = backbone_weights(NETWORKS["mobilenet_v2"], "imagenet")
    pairs = [("conv_stem", "bn1")]
    for block in sorted({name.rsplit(".", 2)[0] for name in weights if name.startswith("blocks.")}):
        parts = ("conv_dw", "conv_pw") if block == "blocks.0.0" else ("conv_pw", "conv_dw", "conv_pwl")
        pairs += [(f"{block}.{part}", f"{block}.bn{number}") for number, part in enumerate(parts, 1)]
    arrays = {}
    for index, (convolution, norm) in enumerate([*pairs, ("conv_head", "bn2")]):
        arrays[f"kernel{index}"] = weights[f"{convolution}.weight"]
        arrays[f"norm{index}"] = np.stack(
            [weights[f"{norm}.{each}"] for each in ("weight", "bias", "running_mean", "running_var")]
        )
    return arrays


def peer(dataset: Dataset, python: Path, minutes: float, export: Path, scratch: Path) -> tuple[Curve, float]:
    """Its curve, and its images a second."""
    from edgeship.training.od_api.records import write_label_map, write_records

    truth = GroundTruth(dataset.examples("val"), dataset.classes)
    write_label_map(scratch / "label_map.pbtxt", dataset.classes)
    write_records(scratch / "train.tfrecord", dataset.examples("train"), dataset.classes)
    np.savez(scratch / "timm.npz", **imagenet_layers())
    job = {"folder": str(scratch), "config": (PEERS / "fpnlite.config").read_text(), "classes": len(dataset.classes)}
    job |= {"most_boxes": 100, "steps": 1, "checkpoint": "", "seconds": 60 * minutes, "export": str(export)}
    (scratch / "job.json").write_text(json.dumps(job | {"images": [str(each.path) for each in truth.examples]}))
    subprocess.run([python, PEERS / "fpnlite.py", scratch / "job.json"], check=True)
    checkpoints, curve = json.loads((scratch / "checkpoints.json").read_text()), []
    for checkpoint in checkpoints:
        found = [
            Detections(rows[:, [1, 0, 3, 2]] * (example.size[::-1] * 2), rows[:, 4], rows[:, 5].astype(int))
            for example, rows in zip(truth.examples, np.array(checkpoint["rows"]), strict=True)
        ]
        curve.append((checkpoint["seconds"], truth.score(found, dataset.classes).map50_95))
    first, last = checkpoints[0], checkpoints[-1]
    return curve, (last["images"] - first["images"]) / (last["seconds"] - first["seconds"])


def main(
    dataset: Path,
    python: Path = Path(".venv-od-api/bin/python"),
    minutes: float = 15,
    export: Path = Path("out/fpnlite"),
) -> None:
    """Leaves the peer's exported model in --export, for benchmarks.latency."""
    with workspace() as scratch:
        from edgeship.graphs.frozen import load_model
        from edgeship.training.stage import train

        data, started = Dataset(dataset), time.perf_counter()
        train(dataset, TrainSettings(), scratch / "model")
        seconds, log, (spec, graph) = (
            time.perf_counter() - started,
            TrainingLog.read(scratch / "model"),
            load_model(scratch / "model"),
        )
        # Setting up and saving count against every point of our curve.
        outside = seconds - log.curves["seconds"][-1][1]
        ours = [
            (outside + at, value)
            for (_, at), (_, value) in zip(log.curves["seconds"], log.curves["val_map50_95"], strict=True)
        ]
        frames = log.recipe["steps"] * log.recipe["batch_size"] * log.recipe["crop"] ** 2 / 320**2
        theirs, their_rate = peer(data, python, minutes, export, scratch)
        goal, rows = max(value for _, value in theirs), []
        for name, curve, rate in (("FPNLite", theirs, their_rate), ("edgeship", ours, frames / seconds)):
            reached = next((round(at) for at, value in curve if value >= goal), "never")
            rows.append([name, round(curve[-1][0]), f"{max(value for _, value in curve):.3f}", reached, f"{rate:.0f}"])
        show(
            [
                "Trainer",
                "Training, s",
                "Best val mAP50-95",
                f"Reached {goal:.3f} after, s",
                "Images of 320x320 a second",
            ],
            rows,
        )
        test = GroundTruth(data.examples("test"), data.classes).score_detector(
            Detector(spec, graph.run, SCORING_MIN_SCORE)
        )
        show(["edgeship's test mAP50", "mAP50-95"], [[f"{test.map50:.3f}", f"{test.map50_95:.3f}"]])


if __name__ == "__main__":
    typer.run(main)
