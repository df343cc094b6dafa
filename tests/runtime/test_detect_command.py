import json
import shutil
import sys

import cv2
import numpy as np
import pytest

from edgeship.formats.images import read_rgb
from tests.scenes import SIZE, scene
from tests.support import command, edgeship


@pytest.fixture
def engine(run):
    return run.out / "engines/onnx-fp32"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_finds(line, seed):
    confident = [each for each in line["detections"] if each["score"] > 0.4]
    wanted = sorted(scene(seed)[1], key=lambda box: (box[1] // 80, box[2] // 60))
    assert sorted(each["label"] for each in confident) == sorted(box[0] for box in wanted)
    assert all(min(np.abs(np.subtract(each["box"], box[1:])).max() for box in wanted) < 6 for each in confident)


def test_a_folder_gives_a_line_and_a_picture_per_image(engine, scenes, tmp_path):
    edgeship("detect", engine, scenes / "test", "--out", tmp_path / "found.jsonl", "--pictures", tmp_path / "drawn")
    found = lines(tmp_path / "found.jsonl")
    assert [line["image"] for line in found] == [f"{seed}.jpg" for seed in range(60, 76)]
    assert_finds(found[0], 60)
    assert np.abs(read_rgb(tmp_path / "drawn/60.jpg.jpg").astype(int) - scene(60)[0]).max() > 100


def test_a_video_gives_a_line_per_frame(engine, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "flight.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, SIZE[::-1])
    for seed in range(60, 66):
        writer.write(scene(seed)[0][..., ::-1])
    writer.release()
    edgeship("detect", engine, tmp_path / "flight.avi", "--out", tmp_path / "found.jsonl")
    assert [line["frame"] for line in lines(tmp_path / "found.jsonl")] == [1, 2, 3, 4, 5, 6]
    assert_finds(lines(tmp_path / "found.jsonl")[-1], 65)


def test_a_damaged_image_fails_the_command_but_costs_no_other_result(engine, scenes, tmp_path):
    shutil.copy(scenes / "test/60.jpg", tmp_path / "b.JPG")
    (tmp_path / "a.jpg").write_bytes(b"")
    done = edgeship("detect", engine, tmp_path, "--out", tmp_path / "found.jsonl", succeeds=False)
    assert "a.jpg is damaged" in done.stderr
    assert [line["image"] for line in lines(tmp_path / "found.jsonl")] == ["b.JPG"]


def test_the_results_never_replace_an_input(engine, scenes, tmp_path):
    image = shutil.copy(scenes / "test/60.jpg", tmp_path)
    assert "is a folder or an input" in edgeship("detect", engine, image, "--out", image, succeeds=False).stderr
    assert read_rgb(tmp_path / "60.jpg").shape[:2] == SIZE


def without(*modules):
    return [sys.executable, "-c", f"import sys; sys.modules.update(dict.fromkeys({modules})); import edgeship.__main__"]


def test_a_device_needs_none_of_the_pipeline(engine, scenes, tmp_path):
    light = without("tensorflow", "mlflow", "kfp", "dvc", "PIL", "hotcoco", "onnx", "onnxruntime", "openvino")
    arguments = ("detect", engine, scenes / "test/60.jpg", "--out", tmp_path / "found.jsonl")
    command(*light, *arguments, "--runtime", "opencv")
    assert_finds(lines(tmp_path / "found.jsonl")[0], 60)
    assert command(*light, *arguments, succeeds=False).stderr.strip().endswith("edgeship[onnx].")
    assert command(*light, "run", cwd=tmp_path, succeeds=False).stderr.strip().endswith("edgeship[pipeline].")


@pytest.mark.parametrize(
    ("folder", "advice"), [("engines", "Did you mean engines/onnx-fp32"), ("release", "edgeship pull")]
)
def test_a_folder_near_an_engine_leads_to_it(run, folder, advice, tmp_path):
    done = edgeship("detect", folder, "dataset/images", "--out", tmp_path / "a.jsonl", cwd=run.out, succeeds=False)
    assert advice in done.stderr
