"""Against the model in service: a model trained on a tenth of the data, and one with another seed."""

import json
import shutil
from pathlib import Path

import typer

from benchmarks.common import show, workspace
from edgeship.formats.scores import Comparison
from edgeship.settings import GateSettings, PushSettings, TrainSettings


def with_a_tenth(dataset: Path, copy: Path) -> Path:
    path = shutil.copytree(dataset, copy) / "annotations/train.json"
    coco = json.loads(path.read_text())
    coco["images"] = coco["images"][::10]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [each for each in coco["annotations"] if each["image_id"] in kept]
    path.write_text(json.dumps(coco))
    return copy


def main(run: Path) -> None:
    """RUN's release is the one in service."""
    with workspace() as scratch:
        from edgeship.evaluation.compare import compare
        from edgeship.evaluation.verdicts import judge_change
        from edgeship.training.stage import train

        rows, dataset = [], run / "dataset"
        for name, (data, seed) in {
            "a tenth of the images": (with_a_tenth(dataset, scratch / "tenth"), 0),
            "another seed": (dataset, 1),
        }.items():
            train(data, TrainSettings(seed=seed), scratch / "model")
            compare(dataset, scratch / "model", str(run / "release"), PushSettings(), scratch / "comparison")
            rival = (comparison := Comparison.read(scratch / "comparison")).rival
            interval = "{:+.3f} to {:+.3f}".format(*rival.interval)
            rows.append([name, f"{rival.change:+.3f}", interval, judge_change(comparison, GateSettings()).verdict])
        show(["Retrained with", "Change in mAP50-95", "95% interval", "Verdict"], rows)


if __name__ == "__main__":
    typer.run(main)
