"""summary.json: the few figures of an evaluation that fit on a screen, for `dvc metrics`."""

import json
from pathlib import Path

from edgeship.formats.scores import OURS, Evaluation


def write_summary(folder: Path, evaluation: Evaluation) -> None:
    sweep, trained = evaluation.robustness, evaluation.model.accuracy
    assert trained
    summary: dict[str, object] = {"passed": evaluation.passed, "map50": trained.map50, "map50_95": trained.map50_95}
    for target, score in evaluation.engines.items():
        if score.accuracy:
            summary[target] = {"map50_95": score.accuracy.map50_95}
        elif score.proxy:
            summary[target] = {"proxy_map50_95": score.proxy.map50_95}
    summary["split"] = {"lossy_map50": sweep.methods[OURS].independent[sweep.highest_percent].mean}
    (folder / "summary.json").write_text(json.dumps(summary, indent=1), encoding="utf-8")
