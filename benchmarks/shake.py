"""What camera compensation recovers, on a still camera's video with generated shake."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import show
from benchmarks.tracking import Sequence, percents
from edgeship.runtime.sources import Source
from edgeship.video.camera import CameraMotion


def shaken(xyxy: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return xyxy + np.tile(centres @ matrix[:, :2].T + matrix[:, 2] - centres, 2)


def main(folder: Path, pixels: float = 12, degrees: float = 1) -> None:
    """FOLDER is a MOT sequence with its video. Each frame is moved and turned anew, by these standard deviations."""
    still, random, camera = Sequence.read(folder), np.random.default_rng(0), CameraMotion()
    matrices, estimates = [], []
    for _, rgb in Source(next(folder.glob("*.avi"))):
        height, width = rgb.shape[:2]
        matrices.append(matrix := cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, degrees), 1))
        matrix[:, 2] += random.normal(0, pixels, 2)
        estimates.append(camera.update(cv2.warpAffine(rgb, matrix, (width, height))))
    moving = Sequence(
        still.fps,
        [replace(found, xyxy=shaken(found.xyxy, own)) for found, own in zip(still.detections, matrices, strict=True)],
        [truth._replace(xyxy=shaken(truth.xyxy, own)) for truth, own in zip(still.truth, matrices, strict=True)],
    )
    scores = {
        "still": still.track()[0],
        "shaken": moving.track()[0],
        "shaken, compensated": moving.track(cameras=estimates)[0],
    }
    show(["Video", "HOTA", "MOTA", "IDF1"], [[name, *percents(own)] for name, own in scores.items()])
    whole, lost, recovered = (own.hota for own in scores.values())
    print(f"Recovered {(recovered - lost) / (whole - lost):.0%} of the HOTA lost.")


if __name__ == "__main__":
    typer.run(main)
