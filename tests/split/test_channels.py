import numpy as np
import pytest

from edgeship import EdgeshipError
from edgeship.split.channels import Bursts, Independent, Trace


@pytest.mark.parametrize(("channel", "burst"), [(Independent(0.3), 1 / 0.7), (Bursts(0.3, 5), 5), (Bursts(0.1, 2), 2)])
def test_a_channel_has_its_loss_rate_and_burst_length_from_the_first_packet_on(channel, burst):
    random = np.random.default_rng(0)
    lost = ~channel.arrivals(200_000, random)
    assert lost.mean() == pytest.approx(channel.loss, abs=0.01)
    assert lost.sum() / (lost[1:] & ~lost[:-1]).sum() == pytest.approx(burst, rel=0.05)
    assert np.mean([~channel.arrivals(1, random) for _ in range(4000)]) == pytest.approx(channel.loss, abs=0.03)


def test_bursts_too_short_for_their_loss_rate_are_refused():
    with pytest.raises(EdgeshipError, match=r"at least 9\.0"):
        Bursts(0.9, 5)


@pytest.mark.parametrize(
    "text",
    [
        "1101",
        "1.0 1.000e+00 0.0 1",
        "1\n1\n0\n1\n",
        "\ufeff1;1;0;1\r\n\r\n",
        'Flight 10\narrived\n"1"\n"1"\n\n"0"\n"1"',
    ],
)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "trace").write_text(text)
    trace = Trace.read(tmp_path / "trace")
    assert trace.arrived.tolist() == [True, True, False, True]
    assert trace.arrivals(400, np.random.default_rng(0)).sum() == 300


@pytest.mark.parametrize(
    ("text", "message"), [("1\n0\n2\n", "line 3: found '2'"), ("\n", "no packets"), ("0.1\n1\n", "line 1")]
)
def test_a_wrong_trace_is_named(tmp_path, text, message):
    (tmp_path / "trace").write_text(text)
    with pytest.raises(EdgeshipError, match=message):
        Trace.read(tmp_path / "trace")
