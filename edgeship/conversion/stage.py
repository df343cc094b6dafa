"""The convert stage: a trained model, and the edge half of its split, as one target's engine."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeship.conversion.int8_budget import within_budget
from edgeship.conversion.scale_curve import f1_by_side
from edgeship.conversion.targets import Job, converter, own_or_proxy
from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import Dataset, Example, spread
from edgeship.formats.folders import whole_folder
from edgeship.formats.model import REGIONS, Conversion, ModelSpec
from edgeship.formats.split import EDGE, IN_ENGINE, PROJECTION, SplitSpec
from edgeship.graphs.cuts import choose_cut
from edgeship.graphs.frozen import load_model
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.runtime.detector import Detector
from edgeship.runtime.runners import Runner, graph_path
from edgeship.runtime.samples import sample_inputs, sample_mosaics
from edgeship.runtime.self_check import TOLERANCES, output_error, write_self_check
from edgeship.settings import TargetSettings
from edgeship.terminal import say

COMPARED_IMAGES = 8
VALIDATION_IMAGES = 200


def convert(dataset: Path, model: Path, split: Path | None, target: str, settings: TargetSettings, out: Path) -> None:
    say(f"Converting to {target}.")
    data, (trained, graph) = Dataset(dataset), load_model(model)
    if split and ModelSpec.read(split).model_digest != trained.model_digest:
        raise EdgeshipError(f"{split} was made from another model than {model}. Run `edgeship split fit` again.")
    spec = trained.model_copy(update={"target": target})
    compared = list(sample_inputs(data.examples("val"), spec, COMPARED_IMAGES))
    with whole_folder(out, dataset, model, *filter(None, [split])) as folder:
        job = Job(graph, spec.precision)
        if spec.precision == "int8":
            job = _export_int8(job, data, spec, settings, folder, compared)
        else:
            _export(job, folder, "model", spec)
        _prove(job, folder, "model", spec, compared, data.examples("val"))
        if (model / REGIONS).is_dir():
            _convert_small(job, data, spec, model / REGIONS, folder / REGIONS)
        if split:
            edge = replace(job, graph=choose_cut(graph, SplitSpec.read(split).cut).halves(graph)[0])
            (folder / IN_ENGINE).mkdir()
            for name in (SplitSpec.FILE, PROJECTION):
                shutil.copyfile(split / name, folder / IN_ENGINE / name)
            _export(edge, folder / IN_ENGINE, EDGE, spec)
            _prove(edge, folder / IN_ENGINE, EDGE, spec, compared)


def _convert_small(job: Job, data: Dataset, whole: ModelSpec, model: Path, folder: Path) -> None:
    """The same layers stay in floating point as for whole frames."""
    trained, graph = load_model(model)
    spec = trained.model_copy(update={"target": whole.target})
    calibration = sample_mosaics(data.examples("train"), whole, spec.input_size, len(job.calibration))
    job = replace(job, graph=graph, calibration=list(calibration))
    folder.mkdir()
    _export(job, folder, "model", spec)
    compared = sample_mosaics(data.examples("val"), whole, spec.input_size, COMPARED_IMAGES)
    _prove(job, folder, "model", spec, list(compared))


def _export(job: Job, folder: Path, name: str, spec: ModelSpec) -> None:
    converter(spec.runtime).export(job, graph_path(folder, name, spec.runtime))


def _open(folder: Path, name: str, spec: ModelSpec) -> Runner:
    return own_or_proxy(graph_path(folder, name, spec.runtime), spec.runtime)


def _export_int8(
    job: Job, data: Dataset, spec: ModelSpec, settings: TargetSettings, folder: Path, compared: Sequence[np.ndarray]
) -> Job:
    validation = GroundTruth(spread(data.examples("val"), VALIDATION_IMAGES), data.classes)

    def score(runner: Runner) -> float:
        return validation.score_detector(Detector(spec, runner, SCORING_MIN_SCORE)).steady_map50_95

    def drop_of(attempt: Job) -> float:
        _export(attempt, folder, "model", spec)
        runner = _open(folder, "model", spec)
        # Outputs that the gate would refuse are over any budget but the unlimited one.
        return exact - score(runner) if _error(runner, job, compared) <= TOLERANCES["int8"] else 1

    exact = score(job.graph.run)
    job = replace(job, calibration=list(sample_inputs(data.examples("train"), spec, settings.calibration_images)))
    job = within_budget(job, drop_of, settings.max_int8_drop)
    if job.float_layers:
        say(f"  {len(job.float_layers)} sensitive layers stay in floating point, to keep within max_int8_drop.")
    return job


def _error(runner: Runner, job: Job, compared: Sequence[np.ndarray]) -> float:
    def outputs(run: Runner) -> dict[str, np.ndarray]:
        results = list(map(run, compared))
        return {output: np.concatenate([each[output] for each in results]) for output in results[0]}

    return output_error(outputs(runner), outputs(job.graph.run))


def _prove(
    job: Job,
    folder: Path,
    name: str,
    spec: ModelSpec,
    compared: Sequence[np.ndarray],
    validation: Sequence[Example] = (),
) -> None:
    """Records how far the saved file's outputs are from the trained model's. The gate judges that."""
    runner = _open(folder, name, spec)
    error = _error(runner, job, compared)
    conversion = Conversion(
        runtime_version=converter(spec.runtime).RUNTIME_VERSION,
        output_error=round(min(error, 99), 4),
        float_layers=tuple(job.float_layers),
        # Outputs of the wrong shape cannot even be decoded.
        f1_by_side=f1_by_side(Detector(spec, runner), validation) if validation and np.isfinite(error) else (),
    )
    spec.model_copy(update={"conversion": conversion}).write(folder)
    write_self_check(folder, name, spec, runner)
