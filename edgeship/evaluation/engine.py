"""The evaluate stage: scores saved files on the test split, through the code that devices run."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.evaluation.pictures import grid
from edgeship.evaluation.tracking import score_tracking
from edgeship.formats.dataset import Dataset, Example, spread
from edgeship.formats.folders import files_under, folder_digest, whole_folder
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.model import REGIONS, SAVED_MODEL, TRAINED, ModelSpec, engine_folder
from edgeship.formats.scores import SAMPLES, Score
from edgeship.formats.split import IN_ENGINE
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.drawing import draw
from edgeship.runtime.region_detector import RegionDetector
from edgeship.runtime.runners import RuntimeMissing
from edgeship.split.detector import SplitDetector
from edgeship.terminal import say
from edgeship.video.cascade import PROPOSAL_SCORE

TIMED_IMAGES, TIMED_ROUNDS = 8, 4
SAMPLE_IMAGES = 6
GRAPH_SUFFIXES = {".onnx", ".xml", ".bin", ".tflite"}


def evaluate(dataset: Path, engine: Path, split: Path | None, out: Path) -> None:
    """`engine` may also be the trained model. With `split`, an engine's edge half is scored too."""
    engine = engine_folder(engine)
    data, spec = Dataset(dataset), ModelSpec.read(engine)
    say(f"Scoring {spec.target}.")
    truth = GroundTruth(data.examples("test"), data.classes)
    graphs = [path for path in engine.iterdir() if path.suffix in GRAPH_SUFFIXES] or files_under(engine / SAVED_MODEL)
    with whole_folder(out, dataset, engine) as folder:
        try:
            try:
                measured = _measure(engine, spec, split, truth, folder, proxy=False)
            except RuntimeMissing as missing:
                measured = _measure(engine, spec, split, truth, folder, proxy=True) | {"problem": str(missing)}
        except EdgeshipError as error:  # The gate must still get to write its verdict.
            measured = {"problem": str(error)}
        Score(
            target=spec.target,
            model_digest=spec.model_digest,
            data_digest=data.info.digest,
            files_digest=folder_digest(engine),
            megabytes=sum(path.stat().st_size for path in graphs) / 1e6,
            conversion=spec.conversion,
            **measured,
        ).write(folder)


def _measure(
    engine: Path, spec: ModelSpec, split: Path | None, truth: GroundTruth, folder: Path, proxy: bool
) -> dict[str, Any]:
    runtime = "onnx" if proxy else None
    detector = load_detector(engine, spec, runtime)
    scoring = detector.down_to(SCORING_MIN_SCORE)
    found = [scoring(read_rgb(example.path)) for example in truth.examples]
    accuracy = truth.score(found, spec.classes)
    (folder / SAMPLES).write_bytes(encode_jpeg(_samples(detector, truth.examples)))
    measured: dict[str, Any] = (
        {"proxy": accuracy} if proxy else {"accuracy": accuracy, "milliseconds": _latency(detector, truth.examples)}
    )
    if not proxy and spec.classes == tuple(truth.classes):
        measured["tracking"] = score_tracking(truth.examples, found, spec.min_score)
    if spec.target != TRAINED and (engine / REGIONS).is_dir():
        refiner = RegionDetector(scoring, Detector.load(engine / REGIONS, SCORING_MIN_SCORE, runtime=runtime))
        measured["regions_drop"] = _regions_drop(refiner, truth, found)
    if split and (engine / IN_ENGINE).is_dir():
        device, server = SplitDetector.load(engine, runtime=runtime), SplitDetector.load(split, SCORING_MIN_SCORE)
        found = [server.decode(device.encode(read_rgb(example.path))) for example in truth.examples]
        measured["split_map50"] = truth.score(found, server.classes).map50
    return measured


def _regions_drop(refiner: RegionDetector, truth: GroundTruth, found: Sequence[Detections]) -> float:
    """Within the regions around what the whole frame shows: the mAP50 lost by looking only at those."""
    whole, packed = [], []
    for example, own in zip(truth.examples, found, strict=True):
        regions, _ = refiner.regions_around(own.xyxy[own.scores >= PROPOSAL_SCORE], example.size)
        whole.append(regions.keep_own(own))
        packed.append(refiner(read_rgb(example.path), regions))
    before, after = (truth.score(each, refiner.whole.classes).steady_classes for each in (whole, packed))
    return statistics.fmean(first.ap50 - second.ap50 for first, second in zip(before, after, strict=True))


def load_detector(engine: Path, spec: ModelSpec, runtime: str | None = None) -> Detector:
    if spec.target != TRAINED:
        return Detector.load(engine, runtime=runtime)
    from edgeship.graphs.frozen import load_model  # Engines are scored without TensorFlow.

    return Detector(spec, load_model(engine)[1].run)


def _latency(detector: Detector, examples: Sequence[Example]) -> float:
    seconds = []
    for example in spread(examples, TIMED_IMAGES):
        rgb = read_rgb(example.path)
        for _ in range(TIMED_ROUNDS):
            started = time.perf_counter()
            detector(rgb)
            seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def _samples(detector: Detector, examples: Sequence[Example]) -> np.ndarray:
    images = (read_rgb(example.path) for example in spread(examples, SAMPLE_IMAGES))
    return grid([draw(rgb, detector(rgb), detector.classes) for rgb in images], columns=3)
