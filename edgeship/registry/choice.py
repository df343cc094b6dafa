"""Which of a release's engines suits this machine."""

import platform
from collections.abc import Iterable

from edgeship.errors import EdgeshipError, import_extra, listing

HARDWARE = {
    "tensorrt": "NVIDIA GPU",
    "openvino": "x86-64 or Arm CPU",
    "tflite": "Arm or x86-64 CPU",
    "onnx": "any CPU",
}
FASTEST_ON_X86, FASTEST_ELSEWHERE = (
    ("tensorrt", "openvino", "onnx", "tflite"),
    ("tensorrt", "tflite", "onnx", "openvino"),
)
FASTEST_PRECISIONS = ("int8", "fp16", "fp32")


def fastest_first() -> list[str]:
    runtimes = FASTEST_ON_X86 if platform.machine().lower() in ("x86_64", "amd64") else FASTEST_ELSEWHERE
    return [f"{runtime}-{precision}" for runtime in runtimes for precision in FASTEST_PRECISIONS]


def first_that_runs(preferred: Iterable[str], offered: Iterable[str]) -> str:
    obstacles = []
    for target in filter(set(offered).__contains__, preferred):
        runtime = target.partition("-")[0]
        try:
            adapter = import_extra(f"edgeship.runtime.runners.{runtime}", extra=runtime)
            if runtime == "tensorrt":
                adapter.gpu_name()
            return target
        except EdgeshipError as error:
            obstacles.append(f"{target}: {error}")
    raise listing("No engine of this release runs on this machine:", obstacles)
