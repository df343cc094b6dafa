"""The report of a run."""

from collections.abc import Mapping
from pathlib import Path

from edgeship.evaluation.tables import class_table, engine_table, split_table, tracking_table
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.model import ModelSpec
from edgeship.formats.pages import write_page
from edgeship.formats.scores import Evaluation


def write_report(
    folder: Path, evaluation: Evaluation, data: DatasetInfo, spec: ModelSpec, samples: Mapping[str, Path], repairs: Path
) -> None:
    """`folder` must already hold the plots."""
    write_page(
        folder,
        "edgeship.evaluation",
        evaluation=evaluation,
        data=data,
        spec=spec,
        engines=engine_table(evaluation),
        classes=class_table(evaluation),
        tracking=tracking_table(evaluation),
        methods=split_table(evaluation.robustness),
        plots=folder,
        samples=samples,
        repairs=repairs,
    )
