"""Every command that ends by itself, and every public function: seconds and peak memory on one data set."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import typer

from benchmarks.common import show
from edgeship.settings import DEFAULT_TARGETS

ENGINE = "engines/openvino-int8"
STAGES = [
    "--help",
    "sample --out sample",
    "ingest {data} --out dataset",
    "train dataset --out model",
    "split cuts model",
    "split fit dataset model --out split",
    *(f"convert dataset model --split split --target {each} --out engines/{each}" for each in DEFAULT_TARGETS),
    "evaluate dataset model --out scores/tensorflow-fp32",
    *(f"evaluate dataset engines/{each} --split split --out scores/{each}" for each in DEFAULT_TARGETS),
    "robustness dataset split --out robustness",
    f"compare dataset model --set gate.in_service={ENGINE} --out comparison",
    "gate dataset model scores robustness comparison --out evaluation",
    "record dataset model evaluation",
    "release model split engines evaluation --out release",
    "push release --if-set",
    "pull release --target onnx-fp32 --out device",
    "pull release --out device",
    "rollback device",
    "init project --data {data}",
    "pipeline compile --out pipeline.yaml",
    "pipeline components --out components",
    f"detect {ENGINE} {{source}} --out found.jsonl",
    f"prelabel {ENGINE} dataset/images --out tasks",
    f"track {ENGINE} {{source}} --out tracks.txt",
    f"track {ENGINE} {{source}} --out tracks.txt --video drawn.mp4 --report flight.html",
    "track --detections tracks.txt --fps 30 --out again.txt",
    f"split send {ENGINE} {{source}} --to {{split_server}} --out sent.jsonl",
    f"offload {ENGINE} {{source}} --mbps 4 --fps 30 --server {{offload_server}} --out offloaded.jsonl",
    f"offload-score dataset {ENGINE} --mbps 4 --out offloading",
    "offload-cam --out cam.onnx",
]
SERVERS = {"split_server": "split serve split --port 0", "offload_server": f"offload-serve {ENGINE} --port 0"}
FUNCTIONS = f"""
import sys, timeit, pathlib
from edgeship import Detector, SplitDetector, Tracker
from edgeship.runtime.sources import Source
rgb = next(iter(Source(pathlib.Path(sys.argv[1])))).rgb
detector, split, tracker = Detector.load("{ENGINE}"), SplitDetector.load("split"), Tracker(30)
found, packets = detector(rgb), split.encode(rgb)
calls = ["detector(rgb)", "split.encode(rgb)", "split.decode(packets[::2])", "tracker.update(found)"]
for call in ('Detector.load("{ENGINE}")', *calls):
    print(call, 1000 * sorted(timeit.repeat(call, globals=globals(), number=1, repeat=11))[5], sep="|")
"""


def started(arguments: str, work: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "edgeship", *shlex.split(arguments)]
    return subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def measured(template: str, work: Path, values: dict[str, str]) -> list[str]:
    servers = {name: started(SERVERS[name], work) for name in SERVERS if name in template}
    try:
        addresses = {name: server.stdout.readline().split()[2] for name, server in servers.items()}
        began, process = time.perf_counter(), started(template.format(**values, **addresses), work)
        said, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    finally:
        for server in servers.values():
            server.terminate()
            server.wait()
    if status:
        raise RuntimeError(f"{template} failed:\n{said}")
    return [f"`{template}`", f"{seconds:.2f}" if seconds < 10 else f"{seconds:.0f}", f"{usage.ru_maxrss / 1024:.0f}"]


def rows(data: Path, source: Path, work: Path, only: str) -> Iterator[list[str]]:
    values = {"data": shlex.quote(str(data.resolve())), "source": shlex.quote(str(source.resolve()))}
    for template in (each for each in STAGES if each.startswith(only)):
        print(*(row := measured(template, work, values)), file=sys.stderr, flush=True)
        yield row


def main(data: Path, source: Path, work: Path, only: str = "") -> None:
    """DATA is labels, SOURCE images or a video, and WORK a new folder. --only repeats the commands that begin so."""
    work.mkdir(parents=True, exist_ok=True)
    show(["Command", "Seconds", "Peak MB"], list(rows(data, source, work, only)))
    said = subprocess.check_output([sys.executable, "-c", FUNCTIONS, source.resolve()], cwd=work, text=True)
    calls = (line.split("|") for line in said.splitlines())
    show(["Function", "ms"], [[f"`{call}`", f"{float(milliseconds):.2f}"] for call, milliseconds in calls])


if __name__ == "__main__":
    typer.run(main)
