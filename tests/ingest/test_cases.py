"""Every folder in cases/ gives its expected.json, also from a zip."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from edgeship import EdgeshipError
from edgeship.formats.folders import folder_digest
from edgeship.ingest.stage import ingest
from edgeship.settings import IngestSettings
from tests.ingest.support import CASES, read_back


def assert_boxes(found, expected):
    assert [box[0] for box in sorted(found)] == [box[0] for box in sorted(expected)]
    np.testing.assert_allclose([box[1:] for box in sorted(found)], [box[1:] for box in sorted(expected)], atol=1.001)


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
@pytest.mark.parametrize("case", sorted(path.parent.name for path in CASES.glob("*/expected.json")))
def test_case(case, packed, tmp_path, capsys):
    expected, data, out = (
        json.loads((CASES / case / "expected.json").read_text()),
        CASES / case / "input",
        tmp_path / "out",
    )
    before = folder_digest(data)
    source = tmp_path / shutil.make_archive(tmp_path / "data", "zip", CASES / case, "input") if packed else data
    if "error_mentions" in expected:
        with pytest.raises(EdgeshipError) as raised:
            ingest(source, IngestSettings(), out)
        assert all(word in str(raised.value) for word in expected["error_mentions"])
        assert not out.exists()
        return
    ingest(source, IngestSettings(), out)
    said, found = capsys.readouterr().out, {image.entry["source_name"]: image for image in read_back(out)}
    assert all(word in said for word in expected.get("output_mentions", []))
    assert (found.keys(), folder_digest(data)) == (expected["images"].keys(), before)
    for name, wanted in expected["images"].items():
        assert_boxes(found[name].boxes, wanted["boxes"])
        assert_boxes(found[name].ignored, wanted.get("ignored", []))
        grey = np.asarray(Image.open(out / found[name].entry["file_name"]).convert("L"))
        assert grey.shape == (wanted["height"], wanted["width"])
        for _, x0, y0, x1, y1 in found[name].boxes:
            assert grey[round((y0 + y1) / 2), round((x0 + x1) / 2)] > np.percentile(grey, 20) + 60
