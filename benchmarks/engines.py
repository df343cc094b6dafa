"""Every target's accuracy against the trained model of a finished run."""

from pathlib import Path
from typing import get_args

import typer

from benchmarks.common import scored_on, show, workspace
from edgeship.formats.model import TRAINED
from edgeship.formats.scores import Score
from edgeship.settings import TargetName, TargetSettings


def main(run: Path, classes: list[str] | None = None) -> None:
    with workspace() as scratch:
        from edgeship.conversion.stage import convert
        from edgeship.evaluation.engine import evaluate

        dataset, rows = scored_on(run / "dataset", classes, scratch), []
        for target in (TRAINED, *get_args(TargetName)):
            engine = run / "model" if target == TRAINED else run / "engines" / target
            if not engine.exists():
                convert(run / "dataset", run / "model", None, target, TargetSettings(), engine := scratch / target)
            evaluate(dataset, engine, None, scratch / "score")
            score = Score.read(scratch / "score")
            accuracy = score.accuracy or score.proxy
            if target == TRAINED:
                trained = accuracy
            rows.append(
                [
                    target + " (proxy)" * bool(score.proxy),
                    f"{accuracy.map50:.3f}",
                    f"{accuracy.map50_95:.3f}",
                    f"{100 * (accuracy.map50_95 - trained.map50_95):+.1f}",
                    len(score.conversion.float_layers) if target.endswith("int8") else "",
                    f"{score.megabytes:.1f}",
                ]
            )
        show(["Target", "mAP50", "mAP50-95", "Change, points", "Float layers", "MB"], rows)


if __name__ == "__main__":
    typer.run(main)
