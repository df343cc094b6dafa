import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship.split.baselines import BASELINES, Mosaic, shrink_unfolding, tile_channels, untile_channels


@pytest.fixture
def features():
    """Smooth, and every channel a line of the first: each concealer's own assumption."""
    random = np.random.default_rng(0)
    field = cv2.resize(random.normal(size=(3, 3)), (32, 32), interpolation=cv2.INTER_CUBIC)
    return (field[..., None] * random.uniform(0.5, 1, 64) + random.uniform(2, 2.5, 64)).astype(np.float32)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 40))
def test_tiling_keeps_each_channel_whole_and_round_trips(height, width, channels):
    tensor = np.arange(height * width * channels).reshape(height, width, channels)
    np.testing.assert_array_equal(tile_channels(tensor)[:height, :width], tensor[..., 0])
    np.testing.assert_array_equal(untile_channels(tile_channels(tensor), tensor.shape), tensor)


def test_the_papers_tensor_makes_its_1024_px_image_and_128_packets():
    mosaic = Mosaic.of(np.zeros((64, 64, 256), np.float32))
    assert (mosaic.image.shape, mosaic.packets) == ((1024, 1024), 128)


@pytest.mark.parametrize("name", BASELINES)
def test_a_concealer_keeps_what_arrived_and_never_sees_what_did_not(features, name):
    mosaic = Mosaic.of(features)
    arrived = np.random.default_rng(1).random(mosaic.packets) > 0.3
    lost = mosaic.received(arrived)[1]
    repaired = BASELINES[name](mosaic, arrived)
    assert np.abs(repaired - features)[~lost].max() <= mosaic.step
    error = np.square(repaired - features)[lost].mean() / np.square(features[lost]).mean()
    assert error == pytest.approx(1) if name == "none" else error < (0.001 if name == "caltec" else 0.4)
    mosaic.image[mosaic.lost_pixels(arrived)] = 255
    np.testing.assert_array_equal(BASELINES[name](mosaic, arrived), repaired)


def test_shrinking_equals_thresholding_a_real_svd():
    tensor = np.random.default_rng(0).normal(size=(6, 7, 8))
    left, values, right = np.linalg.svd(tensor.reshape(6, -1), full_matrices=False)
    wanted = (left * np.maximum(values - 7, 0)) @ right
    np.testing.assert_allclose(shrink_unfolding(tensor, 0, 7).reshape(6, -1), wanted, atol=1e-9)
