"""The code that each stage runs, so that DVC and KFP rerun a stage when that changes, and no other."""

from pathlib import Path

import edgeship
from edgeship.formats.folders import files_digest, files_under

PACKAGE = Path(edgeship.__file__).parent
_EVERY_STAGE = ("formats", "settings")
STAGE_CODE = {
    stage: (*own, *_EVERY_STAGE)
    for stage, own in {
        "sample": ("ingest/__init__.py", "ingest/labels.py", "ingest/names.py", "ingest/sample.py"),
        "ingest": ("ingest", "runtime"),
        "train": ("training", "graphs", "metrics", "runtime", "registry"),
        "split": ("training", "graphs", "runtime", "split"),
        "convert": ("conversion", "graphs", "metrics", "runtime"),
        "evaluate": ("evaluation", "graphs", "metrics", "runtime", "split", "video"),
        "robustness": ("evaluation", "metrics", "runtime", "split"),
        "compare": ("evaluation", "experiments", "graphs", "metrics", "registry", "runtime", "split", "video"),
        "gate": ("evaluation", "runtime"),
        "record": ("experiments",),
        "release": ("registry",),
    }.items()
}


def code_digest(stage: str) -> str:
    parts = [PACKAGE / part for part in STAGE_CODE[stage]]
    files = [path for part in parts for path in (files_under(part) if part.is_dir() else [part])]
    return files_digest(PACKAGE, [path for path in files if "__pycache__" not in path.parts])
