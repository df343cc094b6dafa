"""The cascade against the default detector on whole frames, on later frames of a video than those it learned from."""

import time
from pathlib import Path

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


def main(sequence: Path, work: Path, target: str = "openvino-fp32", split: str = "test", threads: int = 1) -> None:
    """SEQUENCE is PETS09-S2L1. WORK keeps the dataset and the engines."""
    dataset = Dataset(cut_in_time(sequence, FRAMES, work))
    refiner = RegionDetector.load(engine(dataset.folder, "default", target), threads=threads)
    proposer = Detector.load(engine(dataset.folder, "proposal", target, *PROPOSER), threads=threads)
    examples = dataset.examples(split)
    truth, frames, fps = GroundTruth(examples, dataset.classes), [read_rgb(e.path) for e in examples], examples[0].fps
    times = {name: [] for name in CONTESTANTS}
    for _ in range(ROUNDS):
        for name, motion in CONTESTANTS.items():
            times[name].append(play(refiner, proposer, motion, frames, fps, WEAKEST_SHARE * refiner.whole.min_score)[2])
    rows, whole_macs = [], refiner.whole.macs(examples[0].size)
    for name, motion in CONTESTANTS.items():
        found, tracks, _, macs = play(refiner, proposer, motion, frames, fps, SCORING_MIN_SCORE)
        hota = score_tracks(list(map(true_tracks, examples)), list(map(judged_tracks, tracks, examples))).hota
        milliseconds, whole_milliseconds = min(times[name]), min(times["whole frames"])
        costs = (f"{macs / 1e6:.0f}", f"{whole_macs / macs:.1f}x", f"{milliseconds:.2f}")
        scores = (f"{truth.score(found, dataset.classes).map50:.3f}", f"{mean_delay(examples, found):.2f}")
        rows.append([name, *costs, f"{whole_milliseconds / milliseconds:.1f}x", *scores, f"{100 * hota:.1f}"])
    show(["Detector", "MMACs", "Fewer", "ms", "Faster", "mAP50", "Mean delay", "HOTA"], rows)


if __name__ == "__main__":
    typer.run(main)
