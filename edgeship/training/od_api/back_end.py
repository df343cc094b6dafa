"""The train stage for users of the Object Detection API."""

import json
import math
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import tensorflow as tf

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import Dataset
from edgeship.formats.folders import beside, files_digest, text_digest
from edgeship.formats.model import TrainingLog
from edgeship.formats.text import read_text
from edgeship.formats.text_proto import fields, value
from edgeship.settings import TrainSettings
from edgeship.terminal import progress, say
from edgeship.training.model_folder import write_model
from edgeship.training.od_api.exported import import_export
from edgeship.training.od_api.records import write_label_map, write_records

DRIVER = Path(__file__).with_name("driver.py")
APPLY = {"pipeline_config", "python", "steps", "seed", "exported_model", "label_map"}
"""The settings that mean something here. The rest belong in the config."""


def train_or_import(dataset: Dataset, settings: TrainSettings, out: Path) -> None:
    if unused := settings.model_dump(exclude_defaults=True).keys() - APPLY:
        raise EdgeshipError(f"train.{min(unused)} has no effect on the Object Detection API's models. Unset it.")
    if settings.exported_model:
        if not settings.label_map:
            raise EdgeshipError("train.exported_model needs train.label_map, the .pbtxt file that it was trained with.")
        _write(dataset, Path(settings.exported_model), Path(settings.label_map), TrainingLog(), out)
        return
    root = beside(out, "object-detection")
    folder = _train(dataset, settings, root)
    label_map = Path(shutil.copy(folder / "label_map.pbtxt", folder / "export"))
    _write(dataset, folder / "export", label_map, TrainingLog(curves=_losses(folder)), out, keep_export=True)
    shutil.rmtree(root)


def _write(
    dataset: Dataset, export: Path, label_map: Path, log: TrainingLog, out: Path, keep_export: bool = False
) -> None:
    if export.resolve().is_relative_to(out.resolve()):
        raise EdgeshipError(f"Writing {out} would replace the input {export}. Choose another --out.")
    spec, graph = import_export(export, label_map)
    if not set(spec.classes) & set(dataset.classes):
        raise EdgeshipError(
            f"{label_map} names none of the data's classes ({', '.join(dataset.classes)}). Use the same names."
        )
    write_model(out, dataset, graph, spec, log, export=export if keep_export else None)
    say(f"Imported {spec.network} for {spec.input_size[1]}x{spec.input_size[0]}.")


def _train(dataset: Dataset, settings: TrainSettings, root: Path) -> Path:
    """Returns the run's folder, whose name makes an interrupted run resume, and no other."""
    config, examples = Path(str(settings.pipeline_config)), dataset.examples("train")
    checkpoint = _fine_tune_checkpoint(config)
    job = {
        "config": read_text(config),
        "checkpoint": str(checkpoint or ""),
        "classes": len(dataset.classes),
        "most_boxes": max(len(example.xyxy) for example in examples),
        "steps": settings.steps,
        "seed": settings.seed,
    }
    start = files_digest(checkpoint.parent, checkpoint.parent.glob(f"{checkpoint.name}.*")) if checkpoint else ""
    folder = root / text_digest([dataset.info.digest, start, json.dumps(job)])[-16:]
    folder.mkdir(parents=True, exist_ok=True)
    write_label_map(folder / "label_map.pbtxt", dataset.classes)
    for split, own in {"train": examples, "val": dataset.examples("val")}.items():
        write_records(folder / f"{split}.tfrecord", own, dataset.classes)
    (folder / "job.json").write_text(json.dumps({**job, "folder": str(folder)}))
    say(f"Training {config} with the Object Detection API.")
    _run_driver(settings.python or sys.executable, folder)
    return folder


def _fine_tune_checkpoint(config: Path) -> Path | None:
    if not (named := value(fields(config), "train_config", "fine_tune_checkpoint")):
        return None
    for path in (Path(named), config.parent / named):
        if path.with_name(f"{path.name}.index").is_file():
            return path.resolve()
    raise EdgeshipError(
        f"{config} has the fine_tune_checkpoint {named}, but there is no {named}.index. Correct or remove it."
    )


def _run_driver(python: str, folder: Path) -> None:
    log, last, bar = folder / "driver.log", "", None
    command = [python, str(DRIVER), str(folder / "job.json")]
    with ExitStack() as stack, log.open("w", encoding="utf-8") as file:
        driver = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        )
        stack.callback(driver.terminate)
        for line in driver.stdout or ():
            file.write(line)
            last = line.strip() or last
            if total := re.match(r"Steps: (\d+)", line):
                bar = stack.enter_context(progress("Training", int(total[1])))
            if bar is not None and (step := re.search(r"Step (\d+) per-step", line)):
                bar.update(int(step[1]) - bar.n)
        status = driver.wait()
    if status and "No module named" in last:
        raise EdgeshipError(f"{python} cannot run the Object Detection API ({last}). Set train.python to one that can.")
    if status:
        raise EdgeshipError(f"The Object Detection API failed: {last:.400}\nIts output is in {log}.")


def _losses(folder: Path) -> dict[str, list[tuple[int, float]]]:
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for events in sorted((folder / "checkpoints" / "train").glob("events.*")):
        for event in tf.compat.v1.train.summary_iterator(str(events)):
            for entry in event.summary.value:
                if entry.tag.startswith("Loss/"):
                    curves[entry.tag.removeprefix("Loss/")][event.step] = float(tf.make_ndarray(entry.tensor))
    if broken := [step for step, loss in curves["total_loss"].items() if not math.isfinite(loss)]:
        raise EdgeshipError(
            f"The loss became NaN by step {min(broken)}. Training diverged: lower the config's learning rate."
        )
    return {name: sorted(points.items()) for name, points in curves.items() if points}
