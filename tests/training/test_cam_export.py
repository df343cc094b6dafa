import json

import numpy as np
import pytest

from edgeship import EdgeshipError
from edgeship.runtime.runners import open_runner
from edgeship.training.cam_export import export_cam
from tests.training.make_timm_reference import REFERENCE, fingerprint, generated_frame


def test_the_class_maps_are_those_of_timms_resnet_and_replace_no_file(tmp_path):
    export_cam("imagenet", tmp_path / "cam.onnx")
    maps = open_runner(tmp_path / "cam.onnx", "opencv")(generated_frame())["maps"]
    np.testing.assert_allclose(fingerprint(maps), json.loads(REFERENCE.read_text())["resnet18_class_maps"], atol=2e-4)
    with pytest.raises(EdgeshipError, match="exists"):
        export_cam("imagenet", tmp_path / "cam.onnx")
