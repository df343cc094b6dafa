import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship.video.camera import STILL, CameraMotion, Stabiliser

GROUND = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (45, 80, 3), np.uint8), (1280, 720), interpolation=cv2.INTER_CUBIC
)
PROBES = np.array([[100, 100, 1], [1200, 650, 1]]).T


def moved(matrix):
    return cv2.warpAffine(GROUND, matrix, (1280, 720), borderMode=cv2.BORDER_REFLECT)


@given(st.floats(-25, 25), st.floats(-25, 25), st.floats(-1.5, 1.5), st.floats(0.98, 1.02))
def test_the_motion_is_found_although_something_large_moves_in_view(across, down, degrees, zoom):
    matrix = cv2.getRotationMatrix2D((640, 360), degrees, zoom) + np.array([[0, 0, across], [0, 0, down]])
    frame, camera = moved(matrix), CameraMotion()
    frame[200:500, 400:800] = GROUND[230:530, 430:830]
    camera.update(GROUND)
    assert camera.update(frame) @ PROBES == pytest.approx(matrix @ PROBES, abs=1.5)


def test_a_blank_picture_or_another_size_gives_no_motion():
    camera = CameraMotion()
    assert all(camera.update(frame) is STILL for frame in (GROUND, GROUND[:300], GROUND[:300] * 0, GROUND[:300] * 0))


def test_the_steadied_picture_shakes_far_less():
    camera, stabiliser, left = CameraMotion(), Stabiliser(25), CameraMotion()
    shifts = np.random.default_rng(0).normal(0, 8, (20, 2))
    frames = [moved(np.column_stack([np.eye(2), shift])) for shift in shifts]
    shake = [left.update(stabiliser.update(frame, camera.update(frame)))[:, 2] for frame in frames]
    assert np.abs(shake).mean() < np.abs(np.diff(shifts, axis=0)).mean() / 8
