"""Helpers that several test modules share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from edgeship.formats.model import AnchorLevel, AnchorRule, ModelSpec, Plan

ROOT = Path(__file__).parent.parent
QUICK = [
    "train.steps=250",
    "train.batch_size=8",
    "split.steps=250",
    "robustness.loss_percents=[10, 30]",
    "robustness.seeds=2",
]
"""Settings with which a whole run on `scenes` takes about a minute."""


def environment():
    """With this interpreter's programs first on the PATH, and no tracking server of the developer's."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_TRACKING")}
    return {**own, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}"}


def command(*arguments, cwd=None, succeeds=True, env=None):
    done = subprocess.run(
        list(map(str, arguments)), cwd=cwd, env=environment() | (env or {}), capture_output=True, text=True
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return done


def edgeship(*arguments, settings=(), **options):
    return command("edgeship", *arguments, *(f"--set={each}" for each in settings), **options)


def needs(found, what):
    """Skips on a user's machine, and fails in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed.")
    return found


def program(name):
    return needs(shutil.which(name), name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def plain_spec(input_size=(64, 64), plan=None, **more):
    """One anchor of 16 px every 8 px."""
    rule = AnchorRule(levels=[AnchorLevel(stride=(8, 8), offset=(4, 4), sizes=[(16, 16)])], box_scales=(1, 1, 1, 1))
    return ModelSpec(
        classes=("a", "b"), network="plain", input_size=input_size, plan=plan or Plan(), anchors=rule, **more
    )


def assert_same_detections(found, wanted, pixels=0.1, score=0.002):
    assert len(wanted) > 0, "Two empty results would agree on nothing."
    assert len(found) == len(wanted)
    match = np.abs(found.xyxy[None] - wanted.xyxy[:, None]).max(axis=2).argmin(axis=1)
    np.testing.assert_allclose(found.xyxy[match], wanted.xyxy, atol=pixels)
    np.testing.assert_allclose(found.scores[match], wanted.scores, atol=score)
    np.testing.assert_array_equal(found.class_ids[match], wanted.class_ids)
