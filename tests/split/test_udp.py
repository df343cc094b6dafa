import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeship import Detections
from edgeship.split.answers import Answer, answer_identity
from edgeship.split.packets import LARGEST_DATAGRAM, Packet
from tests.split.lossy_relay import relay, served
from tests.support import edgeship


def send(source, halves, address, out, *options, succeeds=True):
    edgeship("split", "send", halves, source, "--to", address, "--out", out, *options, succeeds=succeeds)
    return [json.loads(line) for line in out.read_text().splitlines()]


def test_two_senders_keep_their_accuracy_with_30_percent_dropped(run, scenes, truth, tmp_path):
    with (
        served(run.out / "split") as port,
        relay(port, 0.3, 0.3) as first,
        relay(port, 0.3, 0.3) as second,
        ThreadPoolExecutor() as pool,
    ):
        halves = (run.out / "split", run.out / "engines/openvino-int8")
        results = list(pool.map(send, [scenes / "test"] * 2, halves, (first, second), (tmp_path / "a", tmp_path / "b")))
    for lines in results:
        assert [line["image"] for line in lines] == [example.source_name for example in truth.examples]
        assert 0.6 < sum(line["arrived"] for line in lines) / sum(line["packets"] for line in lines) < 0.8
        assert (
            truth.score(
                [Detections.from_json(line["detections"], truth.classes) for line in lines], truth.classes
            ).map50
            > 0.9
        )


def test_frames_that_get_no_answer_are_lost_not_empty(run, scenes, tmp_path):
    with served(run.out / "split") as port, relay(port, 1) as address:
        lines = send(scenes / "test", run.out / "split", address, tmp_path / "a", "--timeout=0.1", succeeds=False)
    assert [(line["lost"], line["detections"]) for line in lines] == [(True, None)] * 16


@given(st.integers(0, 300))
def test_an_answer_of_any_length_arrives_whole_or_not_at_all(count):
    random = np.random.default_rng(count)
    found = Detections(
        random.random((count, 4), np.float32), random.random(count, np.float32), random.integers(0, 900, count)
    )
    datagrams = Answer(5, 40, found).to_datagrams(7)
    assert max(map(len, datagrams)) <= LARGEST_DATAGRAM
    parts = {Packet.parse(datagram, answer_identity(7)) for datagram in datagrams}
    answer = Answer.from_packets(parts)
    assert (answer.frame, answer.arrived, answer.found.to_json(range(900))) == (5, 40, found.to_json(range(900)))
    assert Answer.from_packets(sorted(parts)[1:]) is None
