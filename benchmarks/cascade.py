"""The cascade against the default detector on whole frames, on later frames of a video than those it learned from."""

import time
from itertools import product
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import show
from benchmarks.models import cut_in_time, engine
from edgeship.evaluation.tracking import judged_tracks, true_tracks
from edgeship.formats.dataset import Dataset
from edgeship.formats.images import read_rgb
from edgeship.metrics.delay import mean_delay
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.metrics.tracking import score_tracks
from edgeship.runtime.decoding import suppress_overlaps
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.region_detector import RegionDetector
from edgeship.video.cascade import Cascade
from edgeship.video.follower import WEAKEST_SHARE, EngineTracker
from edgeship.video.tracker import TrackerSettings

FRAMES = {"train": range(1, 401), "val": range(411, 531), "test": range(541, 796)}
PROPOSER = ("input_size=[64,96]", "steps=1200")
DETECTOR_SEEDS, PROPOSER_SEEDS = 2, 4
"""Every pair is scored, since one pair's mAP50 is uncertain by two points."""
ROUNDS = 3
CONTESTANTS = {
    "whole frames": None,
    "cascade, no tracker": "none",
    "cascade, Kalman": "kalman",
    "cascade, exponential decay": "decay",
}


def play(whole: RegionDetector, proposer: Detector, motion: str | None, frames: list, fps: float, lowest: float):
    """Detections, tracks, milliseconds and multiply-adds a frame. The tracker is timed where it is needed."""
    threshold, cascade = whole.whole.min_score, Cascade(proposer, whole).down_to(lowest)
    tracker = EngineTracker(threshold, fps, settings=TrackerSettings(motion="decay" if motion == "decay" else "kalman"))
    nothing, detections, tracks, seconds = tracker.expected(), [], [], 0.0
    for rgb in frames:
        started = time.perf_counter()
        tracker.predict()
        if motion:
            found, waiting = cascade(rgb, nothing if motion == "none" else tracker.expected())
        else:
            found, waiting = cascade.refiner.whole(rgb), Detections.empty()
        detected = time.perf_counter()
        tracks.append(tracker.correct(found))
        seconds += (time.perf_counter() if motion in ("kalman", "decay") else detected) - started
        detections.append(suppress_overlaps(Detections.merge([found, waiting]), whole.whole.spec.nms_iou))
    macs = cascade.macs / len(frames) if motion else whole.whole.macs(frames[0].shape[:2])
    return detections, tracks, 1000 * seconds / len(frames), macs


def figures(refiner: RegionDetector, proposer: Detector, truth: GroundTruth, frames: list) -> list[list[float]]:
    """Per contestant: multiply-adds, milliseconds, mAP50, mean delay and HOTA."""
    examples, fps, rows = truth.examples, truth.examples[0].fps, []
    times = {name: [] for name in CONTESTANTS}
    for _ in range(ROUNDS):
        for name, motion in CONTESTANTS.items():
            times[name].append(play(refiner, proposer, motion, frames, fps, WEAKEST_SHARE * refiner.whole.min_score)[2])
    for name, motion in CONTESTANTS.items():
        found, tracks, _, macs = play(refiner, proposer, motion, frames, fps, SCORING_MIN_SCORE)
        hota = score_tracks(list(map(true_tracks, examples)), list(map(judged_tracks, tracks, examples))).hota
        map50 = truth.score(found, refiner.whole.classes).map50
        rows.append([macs, min(times[name]), map50, mean_delay(examples, found), 100 * hota])
    return rows


def with_range(values: np.ndarray, digits: int) -> str:
    return f"{values.mean():.{digits}f} ({values.min():.{digits}f} to {values.max():.{digits}f})"


def main(sequence: Path, work: Path, target: str = "openvino-fp32", split: str = "test", threads: int = 1) -> None:
    """SEQUENCE is PETS09-S2L1. WORK keeps the dataset and the engines."""
    dataset = Dataset(cut_in_time(sequence, FRAMES, work))

    def seeded(name: str, count: int, *settings: str) -> list[Path]:
        return [engine(dataset.folder, f"{name}{seed}", target, *settings, f"seed={seed}") for seed in range(count)]

    refiners = [RegionDetector.load(each, threads=threads) for each in seeded("default", DETECTOR_SEEDS)]
    proposers = [Detector.load(each, threads=threads) for each in seeded("proposal", PROPOSER_SEEDS, *PROPOSER)]
    truth = GroundTruth(dataset.examples(split), dataset.classes)
    frames = [read_rgb(example.path) for example in truth.examples]
    pairs = [figures(refiner, proposer, truth, frames) for refiner, proposer in product(refiners, proposers)]
    by_contestant, rows = np.transpose(pairs, (1, 2, 0)), []
    whole_macs, whole_ms = by_contestant[0, :2].mean(axis=1)
    for name, (macs, ms, map50, delay, hota) in zip(CONTESTANTS, by_contestant, strict=True):
        operations = (f"{macs.mean() / 1e6:.0f}", f"{whole_macs / macs.mean():.1f}x")
        speed = (f"{ms.mean():.2f}", f"{whole_ms / ms.mean():.1f}x")
        rows.append([name, *operations, *speed, with_range(map50, 3), with_range(delay, 1), f"{hota.mean():.1f}"])
    show(["Detector", "MMACs", "Fewer", "ms", "Faster", "mAP50", "Mean delay", "HOTA"], rows)


if __name__ == "__main__":
    typer.run(main)
