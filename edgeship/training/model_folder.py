"""Writes a model folder. Both training back ends end here."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from edgeship.formats.dataset import Dataset
from edgeship.formats.folders import text_digest, whole_folder
from edgeship.formats.model import REGIONS, SAVED_MODEL, WEIGHTS, ModelSpec, Plan, TrainingLog
from edgeship.graphs.frozen import FrozenGraph


def write_model(
    out: Path,
    dataset: Dataset,
    graph: FrozenGraph,
    spec: ModelSpec,
    log: TrainingLog,
    weights: Mapping[str, np.ndarray] | None = None,
    export: Path | None = None,
    small: FrozenGraph | None = None,
) -> None:
    """`weights`, or the Object Detection API's `export` with its checkpoint, let a later training go on from here.

    `small` is the same network with the input for regions.
    """
    spec = spec.model_copy(update={"data_digest": dataset.info.digest, "model_digest": "", "macs": graph.macs})
    # A SavedModel's bytes differ from one saving to the next; its constants do not.
    constants = sorted(
        node.attr["value"].tensor.tensor_content.hex() for node in graph.definition.node if node.op == "Const"
    )
    spec = spec.model_copy(update={"model_digest": text_digest([spec.model_dump_json(), *constants])})
    with whole_folder(out, dataset.folder) as folder:
        graph.save(folder / SAVED_MODEL)
        spec.write(folder)
        log.write(folder)
        if small:
            small.save(folder / REGIONS / SAVED_MODEL)
            own = {"input_size": small.shape(small.input)[1:3], "plan": Plan(), "macs": small.macs}
            spec.model_copy(update=own).write(folder / REGIONS)
        if export:
            shutil.copytree(export, folder / "export")
        if weights:
            save_file(dict(weights), folder / WEIGHTS)
