import json
import socket
import subprocess
import sys
import time

import httpx
import numpy as np
import pytest

from edgeship import Detector
from edgeship.formats.images import encode_jpeg
from edgeship.formats.model import Plan
from edgeship.formats.scores import Offloading
from edgeship.runtime.detections import pairwise_iou
from edgeship.runtime.region_detector import RegionDetector
from edgeship.video.offload.offloader import Offloader
from edgeship.video.offload.planner import Budget
from edgeship.video.offload.remote import Remote
from edgeship.video.offload.server import HttpServer, RegionServer
from tests.support import command, edgeship, environment, free_port
from tests.video.footage import FRAMES, boxes_at, picture

ONE_MBPS = ("--mbps", "1", "--fps", "25")
SMALL_SQUARE = (4, "square", 400, 100, 440, 140)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_server_gives_what_one_process_gives_within_the_budget_and_without_tensorflow(flight, tmp_path):
    arguments = ["offload", flight.small, flight.frames, *ONE_MBPS, "--out"]
    imports = command(
        sys.executable,
        "-Ximporttime",
        "-m",
        "edgeship",
        *arguments,
        tmp_path / "here.jsonl",
        "--server-engine",
        flight.large,
    )
    assert ("cv2" in imports.stderr, " tensorflow" in imports.stderr) == (True, False)
    serve = ["edgeship", "offload-serve", flight.large, "--port=0"]
    with subprocess.Popen(serve, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert httpx.put(url, content=b"junk").status_code == 400
            edgeship(*arguments, tmp_path / "there.jsonl", "--server", url)
        finally:
            process.terminate()
    assert (url.startswith("http://127.0.0.1:"), process.returncode) == (True, 0)
    assert (results := lines(tmp_path / "there.jsonl")) == lines(tmp_path / "here.jsonl")
    assert [len(line["detections"]) for line in results] == [len(boxes_at(frame + 1)) for frame in range(FRAMES)]
    assert all(500 < line["bytes"] <= 5000 and not line["fallback"] for line in results)


def test_the_server_finds_what_is_too_small_for_the_device(flight):
    device, rgb = Detector.load(flight.small), picture([SMALL_SQUARE])
    offloader = Offloader(device, RegionServer(RegionDetector.load(flight.large)), fps=25)
    assert pairwise_iou(device(rgb).xyxy, np.array([SMALL_SQUARE[2:]])).max(initial=0) < 0.5
    assert offloader(rgb, Budget(5000)).found.xyxy.tolist() == [pytest.approx(SMALL_SQUARE[2:], abs=6)]


def test_one_tiling_engine_serves_both_sides_with_a_single_pass_on_the_device(flight):
    small, passes = Detector.load(flight.small), []
    spec = small.spec.model_copy(update={"plan": Plan(mode="tile", scale=0.5, overlap=48)})
    device = Detector(spec, lambda pixels: passes.append(pixels) or small.runner(pixels))
    offloader = Offloader(device, RegionServer(RegionDetector(Detector(spec, small.runner))), fps=25)
    boxes = [*boxes_at(1), SMALL_SQUARE]
    found = offloader(picture(boxes), Budget(5000)).found
    assert (len(passes), len(found)) == (1, 3)
    assert pairwise_iou(np.array([box[2:] for box in boxes]), found.xyxy).max(axis=1).min() > 0.6


def test_with_no_server_the_device_says_so_and_gives_its_own_detections(flight, tmp_path):
    dead = f"http://me:secret@127.0.0.1:{free_port()}"
    done = edgeship("offload", flight.small, flight.frames, *ONE_MBPS, "--server", dead, "--out", tmp_path / "a.jsonl")
    edgeship("detect", flight.small, flight.frames, "--out", tmp_path / "b.jsonl")
    assert (done.stderr.count("the link failed"), "secret" in done.stderr) == (1, False)
    assert lines(tmp_path / "a.jsonl") == [
        line | {"bytes": 0, "fallback": True} for line in lines(tmp_path / "b.jsonl")
    ]


def test_a_silent_link_stalls_one_frame_and_offloading_resumes_when_it_is_back(flight):
    rgb, port = picture(boxes_at(1)), free_port()
    offloader = Offloader(Detector.load(flight.small), Remote(f"127.0.0.1:{port}", timeout=0.5), fps=25)
    with socket.create_server(("127.0.0.1", port)):
        results = [offloader(rgb, Budget(5000)) for _ in range(2)]
    assert [(each.failure, len(each.found)) for each in results] == [("ReadTimeout", 2), ("the link rests", 2)]
    with HttpServer(RegionServer(RegionDetector.load(flight.large)), "127.0.0.1", port).in_background():
        assert any(time.sleep(0.1) or offloader(rgb, Budget(5000)).failure is None for _ in range(100))


def test_each_frame_keeps_to_the_trace(flight, tmp_path):
    (trace := tmp_path / "trace.txt").write_text("0.1\n0\n2\n")
    edgeship("offload", flight.large, flight.frames, "--trace", trace, "--fps", "8", "--out", tmp_path / "a.jsonl")
    slow, dead, fast = np.reshape([line["bytes"] for line in lines(tmp_path / "a.jsonl")], (3, 8))
    assert (slow.min() > 0, slow.max() <= 1562, dead.max(), fast.min() > 1562) == (True, True, 0, True)


@pytest.mark.slow
def test_every_policy_is_scored_plotted_and_logged(flight, tmp_path):
    from mlflow import MlflowClient

    edgeship("offload-cam", "--out", "cam.onnx", cwd=tmp_path)
    options = ("--server-engine", flight.large, "--cam", "cam.onnx", "--mbps", "1", "--out", "scores")
    edgeship("offload-score", flight.dataset, flight.small, *options, cwd=tmp_path)
    outcomes = {name: own["1 Mbit/s"] for name, own in Offloading.read(tmp_path / "scores").policies.items()}
    assert {name: 0 < own.frame_bytes <= 4166 for name, own in outcomes.items()} == {
        name: name != "local" for name in outcomes
    }
    assert min(own.f1 for name, own in outcomes.items() if name != "cam") > 0.8
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = {
        run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name("edgeship").experiment_id])
    }
    assert {name: runs[name].data.metrics["by_kbps/f1"] for name in outcomes} == {
        name: own.f1 for name, own in outcomes.items()
    }
    assert "offloading.png" in [each.path for each in client.list_artifacts(runs["offloading"].info.run_id)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--fps", "25"), "either --mbps or --trace"),
        (("--mbps", "inf", "--fps", "25"), "--mbps is inf"),
        ((*ONE_MBPS, "--server", "ftp://127.0.0.1"), "must be a URL"),
        ((*ONE_MBPS, "--policy", "cam"), "go together"),
    ],
)
def test_wrong_options_are_explained(flight, tmp_path, options, message):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(picture([])))
    assert (
        message
        in edgeship("offload", flight.small, "a.jpg", "--out", "a.jsonl", *options, cwd=tmp_path, succeeds=False).stderr
    )
