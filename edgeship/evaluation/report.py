"""report.html: one file, with its pictures inside, that opens offline."""

import base64
import mimetypes
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from edgeship.evaluation.tables import class_table, engine_table, split_table
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.model import ModelSpec
from edgeship.formats.scores import REPORT, Evaluation


def write_report(
    folder: Path, evaluation: Evaluation, data: DatasetInfo, spec: ModelSpec, samples: Mapping[str, Path], repairs: Path
) -> None:
    """`folder` must already hold the plots."""
    environment = Environment(
        loader=PackageLoader("edgeship.evaluation", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["inline"] = _data_url
    page = environment.get_template("report.html.jinja").render(
        evaluation=evaluation,
        data=data,
        spec=spec,
        engines=engine_table(evaluation),
        classes=class_table(evaluation),
        methods=split_table(evaluation.robustness),
        folder=folder,
        samples=samples,
        repairs=repairs,
    )
    (folder / REPORT).write_text(page, encoding="utf-8")


def _data_url(path: Path) -> str:
    return f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
