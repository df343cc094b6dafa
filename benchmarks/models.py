"""Datasets and engines for the video benchmarks, made by the commands. What the work folder has is not made again."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from edgeship.formats.images import encode_jpeg
from edgeship.runtime.sources import Source


def made(out: Path, *arguments: object) -> Path:
    if not out.exists():
        subprocess.run([sys.executable, "-m", "edgeship", *map(str, arguments), "--out", out], check=True)
    return out


def model(dataset: Path, name: str, *settings: str) -> Path:
    return made(dataset.parent / name / "model", "train", dataset, *(f"--set=train.{each}" for each in settings))


def engine(dataset: Path, name: str, target: str, *settings: str) -> Path:
    return made(dataset.parent / name / target, "convert", dataset, model(dataset, name, *settings), "--target", target)


def cut_in_time(sequence: Path, frames: Mapping[str, range], work: Path) -> Path:
    """A MOT sequence with its video, as a dataset whose splits are these frames."""
    labels, rows = work / "labels", (sequence / "gt/gt.txt").read_text().splitlines(keepends=True)
    if not (work / "dataset").exists():
        for split, numbers in frames.items():
            for part in ("gt", "img1"):
                (labels / split / part).mkdir(parents=True, exist_ok=True)
            (labels / split / "gt/gt.txt").write_text("".join(row for row in rows if int(row.split(",")[0]) in numbers))
            shutil.copyfile(sequence / "seqinfo.ini", labels / split / "seqinfo.ini")
        for origin, rgb in Source(next(path for path in sequence.iterdir() if path.suffix in (".avi", ".mp4"))):
            for split in (split for split, numbers in frames.items() if origin["frame"] in numbers):
                (labels / split / f"img1/{origin['frame']:06}.jpg").write_bytes(encode_jpeg(rgb, 95))
    return made(work / "dataset", "ingest", labels)


def leaving_out(video: str, data: Path, work: Path) -> Path:
    """A YOLO folder, as a dataset whose test split is one video. Every sixth of the other images is for validation."""
    images = sorted((data / "images").iterdir())
    others = [image for image in images if not image.name.startswith(video)]
    for image in images:
        split = "test" if image not in others else "val" if others.index(image) % 6 == 3 else "train"
        (folder := work / "labels" / split).mkdir(parents=True, exist_ok=True)
        for file in (image, data / "labels" / f"{image.stem}.txt"):
            shutil.copyfile(file, folder / file.name)
    for names in data.glob("*.names"):
        shutil.copyfile(names, work / "labels" / names.name)
    return made(work / "dataset", "ingest", work / "labels")
