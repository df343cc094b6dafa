"""The time and memory of `edgeship detect` on one image, in a new environment with one runtime extra."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import typer

from benchmarks.common import show, workspace

UV = Path(sys.executable).with_name("uv")


def main(run: Path) -> None:
    image, rows = min((run / "dataset/images").iterdir()), []
    with workspace() as scratch:
        for target in ("onnx-fp32", "openvino-int8", "tflite-int8"):
            extra = target.partition("-")[0]
            subprocess.run([UV, "venv", "--python", sys.executable, scratch / extra], check=True)
            subprocess.run(
                [UV, "pip", "install", "--compile-bytecode", "--python", scratch / extra, f".[{extra}]"], check=True
            )
            arguments = [
                scratch / extra / "bin/edgeship",
                "detect",
                run / "engines" / target,
                image,
                "--out",
                scratch / "a.jsonl",
            ]
            seconds = []
            for _ in range(5):
                started = time.perf_counter()
                _, status, usage = os.wait4(subprocess.Popen(arguments).pid, 0)
                seconds.append(time.perf_counter() - started)
                assert status == 0
            rows.append([f"edgeship[{extra}]", f"{statistics.median(seconds):.2f}", round(usage.ru_maxrss / 1024)])
        show(["Install", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    typer.run(main)
