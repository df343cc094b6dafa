"""From a decoded frame to boxes, on one thread: a finished run's model against YOLO26n and an exported FPNLite."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import show, side_by_side, workspace
from edgeship import Detector
from edgeship.formats.dataset import Dataset, spread
from edgeship.formats.images import read_rgb
from edgeship.runtime.runners import Runner, open_runner
from edgeship.settings import TargetSettings

PEERS = Path(__file__).resolve().with_name("peers")
TARGETS = ("onnx-fp32", "openvino-fp32", "openvino-int8")


def yolo_input(rgb: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, float]:
    scale = min(size[0] / rgb.shape[0], size[1] / rgb.shape[1])
    small = cv2.resize(rgb, None, fx=scale, fy=scale)
    padded = cv2.copyMakeBorder(small, 0, size[0] - small.shape[0], 0, size[1] - small.shape[1], cv2.BORDER_CONSTANT)
    return cv2.dnn.blobFromImage(padded, 1 / 255), scale


def yolo(runner: Runner, size: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    """The least that YOLO26n needs around its graph, which is faster than Ultralytics' own predictor."""

    def detect(rgb: np.ndarray) -> np.ndarray:
        blob, scale = yolo_input(rgb, size)
        rows = runner(blob)["output0"][0]
        return rows[rows[:, 4] > 0.25, :4] / scale

    return detect


def yolo_runners(python: Path, detector: Detector, frames: list[np.ndarray], scratch: Path) -> dict[str, Runner]:
    import nncf
    import openvino

    subprocess.run(
        [python.absolute(), PEERS / "yolo.py", *map(str, (*detector.input_size, len(detector.classes)))],
        cwd=scratch,
        check=True,
    )
    model = openvino.Core().read_model(scratch / "yolo26n.onnx")
    calibration = nncf.Dataset([yolo_input(rgb, detector.input_size)[0] for rgb in frames])
    openvino.save_model(model, scratch / "fp32.xml", compress_to_fp16=False)
    openvino.save_model(nncf.quantize(model, calibration, preset=nncf.QuantizationPreset.MIXED), scratch / "int8.xml")
    files = ("yolo26n.onnx", "fp32.xml", "int8.xml")
    return {
        target: open_runner(scratch / file, target.partition("-")[0], 1)
        for target, file in zip(TARGETS, files, strict=True)
    }


def around_the_graph(detector: Detector, frame: np.ndarray, objects: int | None) -> Callable[[np.ndarray], object]:
    """Pre- and post-processing alone. With `objects`, that many are in view, each seen by up to three anchors."""
    seen: list[dict[str, np.ndarray]] = []
    Detector(detector.spec, lambda image: seen.append(detector.runner(image)) or seen[0])(frame)
    raw = seen[0]
    if objects:
        raw["scores"][:], raw["boxes"][:] = -9, (0, 0, -1.2, -1.2)
        step = detector.spec.anchors.levels[0].stride[0] / detector.spec.anchors.levels[0].sizes[0][0]
        for neighbour in range(3):
            rows = np.arange(objects) * 4 + neighbour
            raw["scores"][0, rows, 1], raw["boxes"][0, rows, 1] = (
                2 - neighbour,
                -neighbour * step * detector.spec.anchors.box_scales[1],
            )
    stand_in = Detector(detector.spec, lambda image: raw)
    assert len(stand_in(frame)) == (objects or len(detector(frame)))
    return stand_in


def main(run: Path, yolo_python: Path, fpnlite: Path | None = None) -> None:
    """FPNLITE is an export of the Object Detection API, such as the one that benchmarks.training leaves."""
    cv2.setNumThreads(1)
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # With it, the exported FPNLite is many times slower.
    with workspace() as scratch:
        import tensorflow as tf

        from edgeship.conversion.stage import convert

        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        frames = [read_rgb(each.path) for each in spread(Dataset(run / "dataset").examples("test"), 24)]
        ours = {}
        for target in TARGETS:
            if not (engine := run / "engines" / target).exists():
                convert(run / "dataset", run / "model", None, target, TargetSettings(), engine := scratch / target)
            ours[target] = Detector.load(engine, threads=1)
        peers, rows = yolo_runners(yolo_python, ours[TARGETS[0]], frames, scratch), []
        for target, detector in ours.items():
            work = {
                "ours": detector,
                "yolo": yolo(peers[target], detector.input_size),
                "around": around_the_graph(detector, frames[0], None),
                "crowd": around_the_graph(detector, frames[0], 300),
            }
            ms = side_by_side(work, frames)
            ratio, share = ms["yolo"] / ms["ours"], ms["around"] / ms["ours"]
            rows.append(
                [
                    target,
                    f"{ms['ours']:.2f}",
                    f"{ms['yolo']:.2f}",
                    f"{ratio:.1f}x",
                    f"{share:.0%}",
                    f"{ms['crowd']:.2f}",
                ]
            )
        show(
            ["Target", "edgeship, ms", "YOLO26n, ms", "Ratio", "Pre and post", "Pre and post with 300 objects, ms"],
            rows,
        )
        if fpnlite:
            exported = tf.saved_model.load(str(fpnlite / "saved_model"))
            ms = side_by_side({"FPNLite, as exported": lambda rgb: exported(rgb[None]), **ours}, frames, rounds=3)
            show(
                ["Detector", "ms", "Ratio"],
                [[name, f"{own:.1f}", f"{ms['FPNLite, as exported'] / own:.1f}x"] for name, own in ms.items()],
            )


if __name__ == "__main__":
    typer.run(main)
