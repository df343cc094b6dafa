import itertools
import platform
import resource
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from edgeship import Detector, EdgeshipError, SplitDetector
from edgeship.formats.folders import folder_digest
from edgeship.registry import oci
from edgeship.registry.choice import fastest_first, first_that_runs
from edgeship.registry.device import pull, rollback
from edgeship.registry.fetch import open_release
from edgeship.registry.layout import Layout
from edgeship.registry.push import push
from edgeship.registry.signing import sign_folder
from edgeship.settings import PushSettings
from tests.registry.faulty_link import faulty_link
from tests.registry.support import key_pair, number_of, numbered_release, registry
from tests.scenes import scene
from tests.support import command, edgeship, environment

DYING_PULL = """
import itertools, os, sys
from pathlib import Path
from edgeship.registry.device import pull

changes, last = itertools.count(), int(sys.argv[3])
def die(event, arguments):
    if event in ("os.rename", "os.symlink", "os.link", "os.remove", "os.rmdir") and next(changes) == last:
        os._exit(9)
sys.addaudithook(die)
pull(sys.argv[1], Path(sys.argv[2]))
"""


@pytest.fixture
def releases(run, tmp_path):
    return [str(numbered_release(run, tmp_path, number)) for number in range(4)]


def pushed(folder, reference, **more):
    return push(folder, PushSettings(reference=reference, plain_http=True, **more))


def assert_whole(device, home):
    """The engine is one of those that were made, file for file, and it detects."""
    assert folder_digest(device / "current") == folder_digest(home / f"engine{number_of(device)}")
    assert len(Detector.load(device)(scene(60)[0])) >= 3


def test_only_the_best_target_is_fetched_and_the_folder_is_an_engine(run, tmp_path):
    with registry(tmp_path) as server:
        digest = pushed(run.out / "release", f"{server.host}/detector:v1")
        said = edgeship("pull", f"{server.host}/detector@{digest}", "--out", tmp_path / "device", "--plain-http").stdout
        fetched = server.count('"GET /v2/detector/blobs/')
    best = first_that_runs(fastest_first(), [path.name for path in (run.out / "engines").iterdir()])
    assert best in said
    assert folder_digest(tmp_path / "device/current") == folder_digest(run.out / "engines" / best)
    assert fetched <= len(list((run.out / "engines" / best).rglob("*.*")))
    edgeship("detect", tmp_path / "device", run.out / "dataset/images", "--out", tmp_path / "found.jsonl")
    pull(str(run.out / "release"), tmp_path / "server", "split")
    packets = SplitDetector.load(tmp_path / "device").encode(scene(60)[0])
    assert len(SplitDetector.load(tmp_path / "server").decode(packets)) >= 3


@pytest.mark.parametrize(
    ("machine", "missing", "chosen"),
    [("x86_64", "", "openvino-int8"), ("aarch64", "", "tflite-int8"), ("x86_64", "openvino", "onnx-fp32")],
)
def test_the_choice_follows_the_processor_and_what_is_installed(machine, missing, chosen, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setitem(sys.modules, f"edgeship.runtime.runners.{missing}", None)
    assert first_that_runs(fastest_first(), ["onnx-fp32", "openvino-fp32", "openvino-int8", "tflite-int8"]) == chosen


def test_rollback_walks_back_offline_through_the_engines_that_are_kept(releases, tmp_path):
    device = tmp_path / "device"
    for release in (*releases, releases[-1]):
        pull(release, device)
    for release in releases:
        shutil.rmtree(release)
    for number in (2, 1):
        edgeship("rollback", device)
        assert number_of(device) == number
    with pytest.raises(EdgeshipError, match="no earlier engine"):
        rollback(device)
    assert_whole(device, tmp_path)


def test_an_engine_that_fails_its_self_check_is_not_switched_to(run, releases, tmp_path):
    def expect_other_outputs(engine):
        expected = dict(np.load(engine / "model.check.npz"))
        np.savez(engine / "model.check.npz", **expected | {"scores": -expected["scores"]})

    pull(releases[0], tmp_path / "device")
    with pytest.raises(EdgeshipError, match="failed its self-check"):
        pull(str(numbered_release(run, tmp_path, 9, expect_other_outputs)), tmp_path / "device")
    assert (number_of(tmp_path / "device"), len(list((tmp_path / "device/versions").iterdir()))) == (0, 1)


def test_a_damaged_engine_is_repaired_and_a_users_folder_is_left_alone(releases, tmp_path):
    pull(releases[0], tmp_path / "device")
    (tmp_path / "device/current/ballast").write_bytes(b"worn out")
    pull(releases[0], tmp_path / "device")
    assert_whole(tmp_path / "device", tmp_path)
    with pytest.raises(EdgeshipError, match="did not write it"):
        pull(releases[0], tmp_path / "engine1")


@pytest.mark.parametrize("name", ["../../../outside", "{home}/outside", "..\\outside", ""])
def test_a_file_name_cannot_leave_the_folder(name, tmp_path):
    layout = Layout(tmp_path / "release")
    layer = layout.add(b"text", oci.WEIGHT, {oci.FILE_PATH: name.format(home=tmp_path)})
    manifest = oci.Document(schema_version=2, layers=(layer,)).encode()
    layout.finish([layout.add(manifest, oci.MANIFEST, {oci.PART: "onnx-fp32"})], {oci.VERDICT: "pass"})
    with pytest.raises(EdgeshipError, match="outside its own folder"):
        pull(str(layout.folder), tmp_path / "device")
    assert not list(tmp_path.rglob("*outside"))


def test_a_device_with_a_key_takes_only_what_that_key_signed(releases, tmp_path):
    (ours, public), (theirs, their_public), device = (
        key_pair(tmp_path, "ours"),
        key_pair(tmp_path, "theirs"),
        tmp_path / "device",
    )
    with registry(tmp_path) as server:
        where = f"{server.host}/detector:v1"
        pushed(tmp_path / "release0", where, key=str(ours))
        pull(where, device, plain_http=True, key=public)
        for key, fault in {None: "is not signed, and", str(theirs): "is not signed with the key"}.items():
            pushed(tmp_path / "release1", where, key=key)
            with pytest.raises(EdgeshipError, match=fault):
                pull(where, device, plain_http=True)
        sign_folder(tmp_path / "release1", ours)
        pushed(tmp_path / "release1", where)
        pull(where, device, plain_http=True)
        pull(where, tmp_path / "other", plain_http=True, key=their_public)
    assert number_of(device) == number_of(tmp_path / "other") == 1

    # A good signature, moved onto another release.
    signed, forged = Layout(tmp_path / "release1"), Layout(tmp_path / "release2")
    shutil.copytree(signed.folder / "blobs", forged.folder / "blobs", dirs_exist_ok=True)
    (signature,) = (entry for tag, entry in signed.tags().items() if tag.endswith(".sig"))
    forged.tag(forged.root().digest.replace(":", "-") + ".sig", signature)
    with pytest.raises(EdgeshipError, match="is not signed with the key"):
        pull(releases[2], device)


def test_a_broken_download_goes_on_where_it_stopped(releases, tmp_path):
    with registry(tmp_path) as server, faulty_link(server.host) as link:
        pushed(tmp_path / "release0", f"{server.host}/detector")
        link.plan("stay cut", 700_000)
        with pytest.raises(EdgeshipError, match="broke off"):
            pull(f"{link.host}/detector", tmp_path / "device", plain_http=True)
        link.plan(None, 0)
        pull(f"{link.host}/detector", tmp_path / "device", plain_http=True)
    assert link.passed < sum(path.stat().st_size for path in (tmp_path / "engine0").rglob("*")) - 600_000
    assert_whole(tmp_path / "device", tmp_path)


@pytest.mark.slow
def test_a_pull_that_dies_before_any_one_change_on_disk_leaves_a_whole_engine(releases, tmp_path):
    for release in releases[:3]:
        pull(release, tmp_path / "before")
    outcomes = set()
    for last in itertools.count():
        device = shutil.copytree(tmp_path / "before", tmp_path / f"device{last}", symlinks=True)
        if subprocess.run([sys.executable, "-c", DYING_PULL, releases[3], device, str(last)]).returncode == 0:
            break
        assert_whole(device, tmp_path)
        outcomes.add(number_of(device))
        pull(releases[3], device)
        rollback(device)
        assert number_of(device) == 2
    assert outcomes == {2, 3}


@pytest.mark.slow
def test_120_pushes_and_pulls_under_faults_leave_whole_engines_and_whole_tags(run, tmp_path):
    random, device, struck = np.random.default_rng(0), tmp_path / "device", Counter()
    with registry(tmp_path) as server, faulty_link(server.host) as link:
        tag, faulty_tag = f"{server.host}/detector:v1", f"{link.host}/detector:v1"

        def under(fault, *arguments):
            """The ballast alone is a megabyte, so the fault falls inside the transfer."""
            offset = int(np.exp(random.uniform(np.log(300), np.log(1e6))))
            process = subprocess.Popen(
                ["edgeship", *map(str, arguments), "--plain-http"],
                cwd=tmp_path,
                env=environment(),
                stderr=subprocess.PIPE,
                text=True,
            )
            link.plan({"kill": process.kill, "full disk": None}.get(fault, fault), offset)
            writer = server.process.pid if arguments[0] == "push" else process.pid
            if fault == "full disk":
                resource.prlimit(writer, resource.RLIMIT_FSIZE, (offset, resource.RLIM_INFINITY))
            assert "Traceback" not in process.communicate()[1]
            with suppress(ProcessLookupError):
                resource.prlimit(writer, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            struck[arguments[0], fault] += link.struck or (fault == "full disk" and process.returncode != 0)

        pushed(numbered_release(run, tmp_path, 0), tag)
        pull(tag, device, plain_http=True)
        for number, fault in enumerate(["kill", "cut", "stay cut", "flip", "full disk"] * 12, 1):
            under(fault, "push", release := numbered_release(run, tmp_path, number), faulty_tag)
            with open_release(tag, plain_http=True) as tagged, tagged.unpacked("onnx-fp32") as engine:
                assert folder_digest(engine) == folder_digest(tmp_path / f"engine{(engine / 'number').read_text()}")
            pushed(release, tag)
            under(fault, "pull", faulty_tag, "--out", device)
            assert_whole(device, tmp_path)
        pull(tag, device, plain_http=True)
    assert number_of(device) == 60
    assert set(struck.values()) == {12}


@pytest.mark.slow
def test_a_gigabyte_moves_in_little_memory(run, tmp_path):
    def grow(engine):
        with (engine / "ballast").open("ab") as file:
            file.truncate(1 << 30)

    release = numbered_release(run, tmp_path, 0, grow)
    # A child's peak starts from its parent's, so a small process stands between this one and the command.
    measure = "import subprocess, sys; subprocess.check_call(sys.argv[1:]); from resource import *; "
    measure += "print(getrusage(RUSAGE_CHILDREN).ru_maxrss)"
    with registry(tmp_path) as server:
        for arguments in (
            ("push", release, f"{server.host}/detector"),
            ("pull", f"{server.host}/detector", "--out", "device"),
        ):
            done = command(sys.executable, "-c", measure, "edgeship", *arguments, "--plain-http", cwd=tmp_path)
            assert int(done.stdout.split()[-1]) < 150_000
    assert (tmp_path / "device/current/ballast").stat().st_size == 1 << 30
    shutil.rmtree(tmp_path)
