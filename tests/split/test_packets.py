import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship.split.packets import LARGEST_DATAGRAM, BadPacket, Interleaving, Packet
from edgeship.split.quantiser import levels, quantise

shapes = st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40), st.integers(1, 40))
bits = st.integers(2, 8)
packets = st.builds(
    Packet,
    st.integers(0, 2**32 - 1),
    st.tuples(*[st.integers(0, 65535)] * 2),
    st.integers(0, 65535),
    st.binary(max_size=40),
)


@given(shapes, bits, st.integers(1, 60), st.integers(0, 99))
def test_any_packets_in_any_order_give_their_own_codes_back(shape, bits, fewest, seed):
    random, interleaving = np.random.default_rng(seed), Interleaving.of(shape, bits, fewest)
    sent = random.integers(0, 2**bits, shape, np.uint8)
    payloads = interleaving.payloads(sent)
    assert len(payloads) >= fewest
    assert (
        len(Packet(0, (1, 1), 0, payloads[0]).to_bytes(0)) * len(payloads)
        == interleaving.frame_bytes
        <= LARGEST_DATAGRAM * len(payloads)
    )
    kept = random.permutation(len(payloads))[: random.integers(1, len(payloads) + 1)].tolist()
    codes, arrived = interleaving.codes({number: payloads[number] for number in kept})
    np.testing.assert_array_equal(arrived.ravel(), np.isin(np.arange(sent.size) % len(payloads), kept))
    np.testing.assert_array_equal(codes[arrived], sent[arrived])


@given(st.integers(8, 80), st.integers(8, 64))
def test_a_lost_packet_takes_an_even_share_of_each_channel_and_no_two_neighbours(width, channels):
    interleaving = Interleaving.of((1, 32, width, channels), 4, 48)
    lost = interleaving.mask(np.arange(interleaving.packets) == 0)[0]
    assert np.ptp(lost.sum(axis=(0, 1))) <= 1
    assert not (lost[1:] & lost[:-1]).any()
    assert not (lost[:, 1:] & lost[:, :-1]).any()


@given(packets, st.data())
def test_a_packet_round_trips_and_any_damage_is_noticed(packet, data):
    datagram = packet.to_bytes(7)
    assert Packet.parse(datagram, 7) == packet
    at = data.draw(st.integers(0, len(datagram) - 1))
    flipped = datagram[:at] + bytes([datagram[at] ^ data.draw(st.integers(1, 255))]) + datagram[at + 1 :]
    for damaged in (flipped, datagram[:at]):
        with pytest.raises(BadPacket, match="damaged"):
            Packet.parse(damaged, 7)
    with pytest.raises(BadPacket, match="foreign"):
        Packet.parse(datagram, 8)


@given(bits, st.floats(-1e6, 1e6, width=32))
def test_a_value_goes_to_the_nearest_level(bits, value):
    distances = np.abs(np.arcsinh(levels(bits)) - np.arcsinh(value))
    assert distances[quantise(np.float32([value]), bits)[0]] == pytest.approx(distances.min(), abs=1e-4)
