"""Train an object detector, prove its engines, and run them on devices."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeship.errors import EdgeshipError
    from edgeship.runtime.detections import Detections
    from edgeship.runtime.detector import Detector
    from edgeship.split.detector import SplitDetector
    from edgeship.video.tracker import Tracker

__all__ = ["Detections", "Detector", "EdgeshipError", "SplitDetector", "Tracker"]
__version__ = "0.1.0"

# Libraries read these on import, and most of them report usage unless told not to.
for _name, _value in {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NNCF_CI": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    # Not telemetry: TensorFlow leaves oneDNN off on AMD processors, where it also trains faster.
    "TF_ENABLE_ONEDNN_OPTS": "1",
}.items():
    os.environ.setdefault(_name, _value)

_MODULES = {
    "Detections": "edgeship.runtime.detections",
    "Detector": "edgeship.runtime.detector",
    "EdgeshipError": "edgeship.errors",
    "SplitDetector": "edgeship.split.detector",
    "Tracker": "edgeship.video.tracker",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without NumPy and OpenCV."""
    if name not in _MODULES:
        raise AttributeError(f"module 'edgeship' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
