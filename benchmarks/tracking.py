"""The tracker against the `trackers` package, on MOTChallenge sequences with public detections."""

import configparser
import pickle
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import show
from edgeship import Detections
from edgeship.formats.mot import read_mot
from edgeship.metrics.tracking import Labelled, TrackingCounts, score_tracks
from edgeship.video.tracker import Tracker, TrackerSettings

CROWD = "300 generated objects"


@dataclass
class Sequence:
    fps: float
    detections: list[Detections]
    truth: list[Labelled]

    @classmethod
    def read(cls, folder: Path) -> "Sequence":
        (info := configparser.ConfigParser()).read(folder / "seqinfo.ini")
        found, labelled = (read_mot(folder / name) for name in ("det/det.txt", "gt/gt.txt"))
        found, labelled = (
            [own.get(at + 1, np.empty((0, 6))) for at in range(int(info["Sequence"]["seqLength"]))]
            for own in (found, labelled)
        )
        return cls(
            float(info["Sequence"]["frameRate"]),
            [Detections(rows[:, 1:5], rows[:, 5], np.zeros(len(rows), int)) for rows in found],
            [Labelled(kept[:, 1:5], kept[:, 0].astype(int)) for kept in (rows[rows[:, 5] != 0] for rows in labelled)],
        )

    @classmethod
    def crowd(cls) -> "Sequence":
        random = np.random.default_rng(0)
        start, speed = random.uniform(0, (3800, 2100), (300, 2)), random.normal(0, 2, (300, 2))
        boxes = [np.tile(start + at * speed, 2) + np.array([0, 0, 40, 60]) for at in range(100)]
        found = [
            Detections(own + random.normal(0, 1, own.shape), random.uniform(0.7, 1, 300), np.zeros(300, int))
            for own in boxes
        ]
        return cls(30, found, [Labelled(own, np.arange(300)) for own in boxes])

    def track(
        self, settings: TrackerSettings | None = None, cameras: list | None = None
    ) -> tuple[TrackingCounts, float]:
        tracker, started = Tracker(self.fps, settings), time.perf_counter()
        tracks = [
            tracker.update(*each) for each in zip(self.detections, cameras or [None] * len(self.truth), strict=True)
        ]
        seconds = time.perf_counter() - started
        return score_tracks(self.truth, [Labelled(each.boxes.xyxy, each.ids) for each in tracks]), seconds


def read_sequences(data: Path) -> dict[str, Sequence]:
    return {path.parent.name: Sequence.read(path.parent) for path in sorted(data.glob("*/seqinfo.ini"))}


def peers(python: Path, sequences: dict[str, Sequence]) -> dict[str, dict[str, tuple[TrackingCounts, float]]]:
    job = {
        name: (own.fps, [np.column_stack([each.xyxy, each.scores]).tolist() for each in own.detections])
        for name, own in sequences.items()
    }
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(job))
        subprocess.run([python, Path(__file__).with_name("peers") / "trackers_package.py", file.name], check=True)
        results = pickle.loads(Path(file.name).read_bytes())
    return {
        peer: {
            name: (
                score_tracks(
                    sequences[name].truth,
                    [Labelled(np.reshape(xyxy, (-1, 4)), np.array(ids, int)) for xyxy, ids in tracks],
                ),
                seconds,
            )
            for name, (tracks, seconds) in own.items()
        }
        for peer, own in results.items()
    }


def percents(counts: TrackingCounts) -> list[str]:
    return [f"{100 * each:.1f}" for each in (counts.hota, counts.mota, counts.idf1)]


def main(data: Path, python: Path) -> None:
    """DATA holds a folder per sequence. PYTHON has `trackers`."""
    real = read_sequences(data)
    sequences = {**real, CROWD: Sequence.crowd()}
    results = {**peers(python, sequences), "edgeship": {name: own.track() for name, own in sequences.items()}}
    frames, rows = sum(len(own.truth) for own in real.values()), []
    for tracker, own in results.items():
        microseconds = round(1e6 * sum(own[name][1] for name in real) / frames)
        crowd = f"{1000 * own[CROWD][1] / len(sequences[CROWD].truth):.1f}"
        rows.append([tracker, *percents(TrackingCounts.total(own[name][0] for name in real)), microseconds, crowd])
    show(["Tracker", "HOTA", "MOTA", "IDF1", "µs a frame", "With 300 objects, ms"], rows)


if __name__ == "__main__":
    typer.run(main)
