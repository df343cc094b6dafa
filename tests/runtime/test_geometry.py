"""Framing and decoding, around a stand-in network that reports the bright rectangle in its input."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship import Detections, Detector, EdgeshipError
from edgeship.formats.model import Plan
from edgeship.runtime.anchors import anchors_cxcywh
from edgeship.runtime.decoding import suppress_overlaps
from edgeship.runtime.framing import framing
from tests.support import plain_spec

sides = st.integers(100, 700)


def rectangle_finder(spec):
    anchors = anchors_cxcywh(spec.anchors, spec.input_size)

    def run(image):
        boxes, scores = np.zeros((len(anchors), 4), np.float32), np.full((len(anchors), 2), -9, np.float32)
        x, y, width, height = cv2.boundingRect((image[0, ..., 0] > 127).astype(np.uint8))
        if width:
            centre = np.array([x + width / 2, y + height / 2])
            row = np.abs(anchors[:, :2] - centre).sum(axis=1).argmin()
            boxes[row], scores[row, 1] = (
                [*((centre - anchors[row, :2]) / 16)[::-1], *np.log([height / 16, width / 16])],
                2,
            )
        return {"boxes": boxes[None], "scores": scores[None]}

    return Detector(spec, run)


def frame_with(size, left, top, side):
    frame = np.zeros((*size, 3), np.uint8)
    frame[top : top + side, left : left + side] = 255
    return frame


@given(
    sides,
    sides,
    st.floats(0, 1),
    st.floats(0, 1),
    st.sampled_from([Plan(), Plan(mode="stretch"), Plan(mode="tile", scale=0.8, overlap=40)]),
)
def test_an_object_anywhere_is_found_once_at_its_place_in_the_frame(height, width, across, down, plan):
    left, top = round(across * (width - 30)), round(down * (height - 30))
    found = rectangle_finder(plain_spec((128, 160), plan))(frame_with((height, width), left, top, 30))
    assert found.class_ids.tolist() == [1]
    one_input_pixel = 1 / framing(plan, (128, 160), (height, width)).scale_xyxy.min()
    np.testing.assert_allclose(found.xyxy[0], [left, top, left + 30, top + 30], atol=max(1.2 * one_input_pixel, 1))


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(0, 60))
def test_tiles_cover_the_frame_with_their_overlap(height, width, overlap):
    tiles = framing(Plan(mode="tile", overlap=overlap), (128, 160), (height, width)).tiles
    for starts, length, side in (
        (sorted({tile.top for tile in tiles}), height, 128),
        (sorted({tile.left for tile in tiles}), width, 160),
    ):
        assert (starts[0], starts[-1]) == (0, max(0, length - side))
        assert (np.diff(starts) <= side - overlap).all()


@given(st.integers(0, 10_000))
def test_suppression_is_greedy_within_each_class(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 60, (40, 2))
    found = Detections(
        np.hstack([corners, corners + random.uniform(10, 40, (40, 2))]).astype(np.float32),
        random.random(40, np.float32),
        random.integers(0, 2, 40),
    )

    def iou(first, second):
        shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
        return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)

    kept = []
    for at in np.argsort(-found.scores):
        if all(
            found.class_ids[at] != found.class_ids[other] or iou(found.xyxy[at], found.xyxy[other]) <= 0.4
            for other in kept
        ):
            kept.append(at)
    np.testing.assert_array_equal(suppress_overlaps(found, 0.4).xyxy, found.xyxy[kept])


@pytest.mark.parametrize(
    "form",
    [
        lambda rgb: rgb[..., 0],
        lambda rgb: rgb[..., :1],
        lambda rgb: np.dstack([rgb, rgb[..., 0]]),
        lambda rgb: rgb[..., ::-1],
        np.asfortranarray,
    ],
)
def test_grey_rgba_and_strided_images_give_the_same_box(form):
    found = rectangle_finder(plain_spec())(form(frame_with((64, 64), 10, 20, 30)))
    np.testing.assert_allclose(found.xyxy, [[10, 20, 40, 50]], atol=0.01)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((9, 9, 3)), "float64, but must be uint8"),
        (np.zeros((3, 64, 64), np.uint8), "shape"),
        (np.zeros((1, 9, 9, 3), np.uint8), "shape"),
        (np.zeros((0, 9, 3), np.uint8), "shape"),
        ("a.jpg", "is a str"),
    ],
)
def test_a_wrong_image_is_named(image, message):
    with pytest.raises(EdgeshipError, match=message):
        rectangle_finder(plain_spec())(image)


def test_softmax_scores_are_probabilities_without_the_background():
    scores = np.tile(np.float32([9, 0, 0]), (1, 64, 1))
    scores[0, 27] = np.log([0.1, 0.3, 0.6])
    detector = Detector(
        plain_spec(scoring="softmax"), lambda image: {"boxes": np.zeros((1, 64, 4), np.float32), "scores": scores}
    )
    found = detector(np.zeros((64, 64, 3), np.uint8))
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([1, 0], pytest.approx([0.6, 0.3], abs=1e-5))
