"""A finished run's split against the paper's concealers, simulated and then over real UDP."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import scored_on, show, workspace
from edgeship import Detections
from edgeship.evaluation.plots import packet_loss_figure
from edgeship.evaluation.robustness import robustness
from edgeship.evaluation.tables import split_table
from edgeship.formats.dataset import Dataset, spread
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.model import ModelSpec
from edgeship.formats.scores import OURS, Robustness
from edgeship.metrics.detection import GroundTruth
from edgeship.runtime.framing import framing
from edgeship.settings import RobustnessSettings
from edgeship.split.baselines import BASELINES
from tests.split.lossy_relay import relay, served


def over_udp(split: Path, truth: GroundTruth, scratch: Path) -> list[str]:
    (scratch / "frames").mkdir()
    for number, example in enumerate(truth.examples):
        shutil.copy(example.path, scratch / "frames" / f"{number}{example.path.suffix}")
    with served(split, "--min-score=0.01") as port, relay(port, 0.3) as address:
        send = ["split", "send", split, scratch / "frames", "--to", address, "--out", scratch / "sent.jsonl"]
        subprocess.run([sys.executable, "-m", "edgeship", *send], check=True)
    lines = [json.loads(line) for line in (scratch / "sent.jsonl").read_text().splitlines()]
    arrived = sum(line["arrived"] or 0 for line in lines) / sum(line["packets"] for line in lines)
    found = [Detections.from_json(line["detections"] or [], truth.classes) for line in lines]
    return [f"{1 - arrived:.1%}", f"{truth.score(found, truth.classes).map50:.3f}"]


def main(
    run: Path, classes: list[str] | None = None, slow: bool = False, images: int = 100, plot: Path | None = None
) -> None:
    """--slow adds Navier-Stokes, CALTeC and SiLRTC, which takes seconds a frame."""
    with workspace() as scratch:
        dataset = Dataset(scored_on(run / "dataset", classes, scratch))
        settings = RobustnessSettings(baselines=tuple(BASELINES) if slow else ("none", "telea"), images=images)
        robustness(dataset.folder, run / "split", settings, scratch / "sweep")
        sweep = Robustness.read(scratch / "sweep")
        header, *rows = split_table(sweep)
        show(header, rows)
        if plot:
            packet_loss_figure(sweep).savefig(plot, dpi=100)
        truth, spec = (
            GroundTruth(spread(dataset.examples("test"), images), dataset.classes),
            ModelSpec.read(run / "split"),
        )
        scaled = (framing(spec.plan, spec.input_size, each.size).scaled(read_rgb(each.path)) for each in truth.examples)
        ours, paper, whole = sweep.methods[OURS], sweep.methods["telea"], sweep.unsplit_map50
        shares = [
            (whole - own.mean) / (whole - other.mean)
            for own, other in ((ours.independent[30], paper.independent[30]), (ours.bursts, paper.bursts))
        ]
        show(
            [
                "Our loss / Telea's",
                "In bursts",
                "Bytes / the paper's",
                "Bytes / JPEG's",
                "Dropped over UDP",
                "mAP50 over UDP",
            ],
            [
                [
                    *(f"{share:.2f}" for share in shares),
                    f"{ours.frame_bytes / paper.frame_bytes:.2f}",
                    f"{ours.frame_bytes / np.mean([len(encode_jpeg(rgb)) for rgb in scaled]):.2f}",
                    *over_udp(run / "split", truth, scratch),
                ]
            ],
        )


if __name__ == "__main__":
    typer.run(main)
