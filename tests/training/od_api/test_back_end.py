"""Against the real `object_detection` package, in the environment that `make .venv-od-api/installed` builds."""

from pathlib import Path

import numpy as np
import pytest

from edgeship import Detector, EdgeshipError
from edgeship.formats.images import read_rgb
from edgeship.formats.model import TrainingLog
from edgeship.formats.scores import Evaluation
from edgeship.formats.text_proto import read_label_map
from edgeship.graphs.frozen import load_signature
from edgeship.settings import TrainSettings
from edgeship.training.od_api.records import write_label_map
from edgeship.training.stage import train
from tests.experiments.runs import recorded_runs
from tests.support import QUICK, ROOT, edgeship, needs

CONFIG = Path(__file__).with_name("small_fpn.config")
PYTHON = ROOT / ".venv-od-api/bin/python"


def share_matched(engine, export, examples):
    """Of the export's confident detections, those that ours repeat within half a pixel and 0.02 of score."""
    ours, theirs, matched = Detector.load(engine, 0.1), load_signature(export / "saved_model"), []
    for example in examples:
        rgb = read_rgb(example.path)
        raw, found = {name: value.numpy()[0] for name, value in theirs(input_tensor=rgb[None]).items()}, ours(rgb)
        xyxy = raw["detection_boxes"][:, [1, 0, 3, 2]] * (example.size[::-1] * 2)
        for box, score, label in zip(xyxy, raw["detection_scores"], raw["detection_classes"], strict=True):
            alike = (np.abs(found.xyxy - box).max(axis=1) < 0.5) & (np.abs(found.scores - score) < 0.02)
            matched += [(alike & (found.class_ids == label - 1)).any()] * bool(score > 0.4)
    assert len(matched) >= len(examples)
    return np.mean(matched)


@pytest.mark.slow
def test_a_config_trains_and_its_export_goes_through_to_a_release(scenes, truth, tmp_path):
    needs(PYTHON.exists(), "The Object Detection API")
    common = [
        *QUICK[2:],
        "targets=onnx-fp32,openvino-int8,tflite-fp32",
        "gate.max_drop=0.06",
    ]  # 48 boxes are noisy.
    edgeship(
        "run", scenes, cwd=tmp_path, settings=[*common, f"train.pipeline_config={CONFIG}", f"train.python={PYTHON}"]
    )
    assert Evaluation.read(tmp_path / "out/evaluation").model.accuracy.map50 > 0.8
    assert (tmp_path / "out/release/index.json").is_file()
    client, runs = recorded_runs(tmp_path)
    losses = client.get_metric_history(runs["pipeline"][0].info.run_id, "total_loss")
    assert [point.step for point in losses] == [100, 200]

    export = tmp_path / "out/model/export"
    imported = TrainSettings(exported_model=str(export), label_map=str(export / "label_map.pbtxt"))
    train(tmp_path / "out/dataset", imported, tmp_path / "imported")
    edgeship(
        "convert", tmp_path / "out/dataset", tmp_path / "imported", "--target=onnx-fp32", "--out", tmp_path / "engine"
    )
    # The API's training has no fixed result, and where two boxes tie, either may survive suppression.
    assert share_matched(tmp_path / "engine", export, truth.examples) >= 0.8

    # Ten steps of almost no size can reach a low loss only by starting from the checkpoint.
    start = f'fine_tune_checkpoint: "{export}/checkpoint/ckpt-0" fine_tune_checkpoint_type: "full"'
    (tmp_path / "again.config").write_text(CONFIG.read_text().replace("num_steps: 200", start).replace("0.003", "1e-6"))
    train(
        tmp_path / "out/dataset",
        TrainSettings(pipeline_config=str(tmp_path / "again.config"), python=str(PYTHON), steps=10),
        tmp_path / "again",
    )
    ((_, loss),) = TrainingLog.read(tmp_path / "again").curves["total_loss"]
    assert loss < 2 * max(point.value for point in losses)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("", ""), "cannot run the Object Detection API"),
        (
            ("num_steps: 200", 'fine_tune_checkpoint: "PATH_TO_BE_CONFIGURED"'),
            "there is no PATH_TO_BE_CONFIGURED.index",
        ),
        (("train_config {", "train_config {{"), "not in protobuf's text format"),
    ],
)
def test_what_is_missing_is_named(dataset, tmp_path, change, message):
    (tmp_path / "pipeline.config").write_text(CONFIG.read_text().replace(*change))
    with pytest.raises(EdgeshipError, match=message):
        train(dataset, TrainSettings(pipeline_config=str(tmp_path / "pipeline.config")), tmp_path / "model")


def test_a_label_map_keeps_any_name(tmp_path):
    names = ['say "hi" }', "back\\slash", "vélo", "7", "# two\nlines"]
    write_label_map(tmp_path / "map", names)
    assert read_label_map(tmp_path / "map") == dict(enumerate(names, 1))
    (tmp_path / "map").write_text("\ufeffitem: {\r\n name: '/m/01' id: 3, display_name: 'car' # a comment\r\n}")
    assert read_label_map(tmp_path / "map") == {3: "car"}
