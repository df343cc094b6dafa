import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.ingest.support import ingested, notes, write
from tests.scenes import scene
from tests.support import edgeship


def test_tasks_come_least_certain_first_and_only_confirmed_ones_ingest_back(run, tmp_path):
    (clear, boxes), faint = scene(100), (scene(101)[0] * 0.5 + scene(102)[0] * 0.5).astype(np.uint8)
    data = write(tmp_path / "data", {"a clear #1.png": Image.fromarray(clear), "faint.png": Image.fromarray(faint)})
    edgeship("prelabel", run.out / "engines/onnx-fp32", data, "--out", tmp_path / "tasks")
    doubtful, certain = json.loads((tmp_path / "tasks/tasks.json").read_text())
    assert doubtful["data"]["image"] == "/data/local-files/?d=data/faint.png"
    labels = ElementTree.parse(tmp_path / "tasks/config.xml").findall("RectangleLabels[@name='label']/Label")
    assert [label.get("value") for label in labels] == ["disc", "square"]

    certain["annotations"] = [{"result": certain["predictions"][0]["result"]}]
    ((name, image),) = ingested(tmp_path, {"export.json": [doubtful, certain]}).items()
    assert name == "a clear #1.png"
    for box in boxes:
        assert pytest.approx(box, abs=4) in image.boxes
    assert notes(tmp_path, "no one has submitted") == {"faint.png": 1}
