import numpy as np
import pytest

from edgeship import Detector, EdgeshipError, SplitDetector
from edgeship.formats.images import read_rgb
from edgeship.split import server
from edgeship.split.detector import FrameLost
from edgeship.split.packets import Packet
from edgeship.split.server import Gatherer
from tests.scenes import scene
from tests.support import assert_same_detections


@pytest.fixture
def split(run):
    return SplitDetector.load(run.out / "split")


def test_the_two_halves_are_the_unsplit_model(run, split):
    rgb = scene(60)[0]
    assert_same_detections(
        split.detect(split.features(rgb), rgb.shape[:2]), Detector.load(run.out / "engines/onnx-fp32")(rgb)
    )


@pytest.mark.parametrize("kept", [slice(None), slice(None, None, -2), slice(15, None)])
def test_accuracy_holds_whichever_packets_are_lost(split, truth, kept):
    found = [split.decode(split.encode(read_rgb(example.path))[kept]) for example in truth.examples]
    assert truth.score(found, split.classes).map50 > 0.9


def test_unusable_packets_are_counted_and_change_nothing(split):
    packets, other_frame = split.encode(scene(60)[0]), split.encode(scene(61)[0])
    real, identity = Packet.parse(packets[0], split.split.identity), split.split.identity
    misfits = [real._replace(number=999), real._replace(payload=b"1"), real._replace(frame_size=(0, 65535))]
    noise = [
        packets[1][:-1],
        b"",
        packets[-1],
        *other_frame[:3],
        real.to_bytes(identity ^ 1),
        *(each.to_bytes(identity) for each in misfits),
    ]
    assert_same_detections(split.decode(noise + packets[10:]), split.decode(packets[10:]), pixels=0, score=0)
    assert split.skipped == {"damaged": 2, "duplicate": 1, "stray": 3, "foreign": 4}


def test_a_frame_with_nothing_received_is_lost_not_empty(split):
    with pytest.raises(FrameLost):
        split.decode([b"noise"])


def test_an_engine_can_encode_but_says_that_it_cannot_decode(run):
    device = SplitDetector.load(run.out / "engines/tflite-int8")
    with pytest.raises(EdgeshipError, match="can only encode"):
        device.decode(device.encode(np.zeros((90, 70), np.uint8)))


def test_a_frame_is_due_when_whole_or_at_its_deadline_and_senders_do_not_mix(split):
    gatherer, packets = Gatherer(split, deadline=1), split.encode(scene(60)[0])
    for datagram in (packets[5], packets[2], packets[2]):
        gatherer.add(datagram, "lossy", now=0)
    for datagram in packets:
        gatherer.add(datagram, "clear", now=0.5)
    assert gatherer.take_due(0.5)[0][0] == "clear"
    assert gatherer.take_due(0.9) is None
    assert set(gatherer.take_due(1)[1].payloads) == {2, 5}
    gatherer.add(packets[7], "lossy", now=1.1)
    assert (gatherer.take_due(9), gatherer.held_bytes) == (None, 0)
    assert +split.skipped == {"reordered": 1, "duplicate": 1, "late": 1}


def test_a_sender_that_restarts_at_the_same_address_is_served(run, split):
    gatherer = Gatherer(split, deadline=1)
    for _ in range(2):
        gatherer.add(SplitDetector.load(run.out / "split").encode(scene(60)[0])[0], "behind a NAT", now=0)
        assert gatherer.take_due(1)


def test_what_waits_is_bounded(split, monkeypatch):
    monkeypatch.setattr(server, "MOST_WAITING_BYTES", 50_000)
    gatherer, datagram = Gatherer(split, deadline=1), split.encode(scene(60)[0])[0]
    for sender in range(1000):
        gatherer.add(datagram, sender, now=0)
    assert 45_000 < gatherer.held_bytes <= 50_000
    assert split.skipped["overflow"] > 800
