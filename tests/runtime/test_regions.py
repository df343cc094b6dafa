from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeship.formats.model import Plan
from edgeship.runtime.detections import centred_in
from edgeship.runtime.framing import framing
from edgeship.runtime.mosaic import Mosaic, largest_region
from edgeship.runtime.regions import canvas_count, pack, regions_around

FRAME = (300, 400)
boxes = st.lists(
    st.tuples(st.floats(-5, 390), st.floats(-5, 290), st.floats(6, 60), st.floats(6, 60)), max_size=25
).map(lambda rows: np.reshape([(x, y, x + w, y + h) for x, y, w, h in rows], (-1, 4)))


@given(boxes, st.integers(0, 30))
def test_each_box_lies_with_its_margin_in_its_region_and_merging_never_adds_area(xyxy, margin):
    regions, members = regions_around(xyxy, margin, FRAME, largest=(130, 150))
    wanted, own = (xyxy + margin * np.array([-1, -1, 1, 1])).clip(0, FRAME[::-1] * 2), regions.boxes[members]
    assert ((own - wanted) * (1, 1, -1, -1) <= 0).all()
    assert regions.own(xyxy)[np.arange(len(xyxy)), members].all()
    assert (regions.boxes[:, 2:] - regions.boxes[:, :2] <= (150, 130)).all()
    assert regions.areas.sum() <= (wanted[:, 2:] - wanted[:, :2] + 2).prod(axis=1).sum()


def test_neighbours_merge_only_where_that_is_cheaper():
    xyxy = np.array([[100, 100, 120, 140], [130, 100, 150, 140], [300, 200, 320, 240]])
    regions, members = regions_around(xyxy, 30, FRAME)
    assert (regions.boxes.tolist(), members.tolist()) == ([[70, 70, 180, 170], [270, 170, 350, 270]], [0, 0, 1])


@given(st.lists(st.tuples(st.integers(1, 110), st.integers(1, 70)), max_size=30), st.integers(0, 30))
def test_packed_rectangles_lie_apart_on_their_canvases_and_spare_ones_open_none(sizes, needed):
    needed = min(needed, len(sizes))
    places = pack(sizes, (64, 100), needed)
    assert [bool(place) for place in places[:needed]] == [w <= 100 and h <= 64 for w, h in sizes[:needed]]
    assert canvas_count(places) == canvas_count(pack(sizes[:needed], (64, 100)))
    placed = [(*place, place.left + w, place.top + h) for place, (w, h) in zip(places, sizes, strict=True) if place]
    assert all(right <= 100 and bottom <= 64 for *_, right, bottom in placed)
    for a, b in combinations(placed, 2):
        assert a[0] != b[0] or a[3] <= b[1] or b[3] <= a[1] or a[4] <= b[2] or b[4] <= a[2]


@given(boxes, st.sampled_from([(300, 400), (160, 224), (96, 96)]))
def test_a_mosaics_tiles_lead_back_to_the_frames_pixels(xyxy, input_size):
    layout = framing(Plan(), input_size, FRAME)
    scaled = np.random.default_rng(0).integers(0, 256, (*layout.scaled_size, 3), np.uint8)
    regions, _ = regions_around(xyxy, 30, FRAME, largest_region(layout, (128, 160)))
    tiles = [(pixels[0], tile) for pixels, own in Mosaic.of(regions, layout, (128, 160)).inputs(scaled) for tile in own]
    assert len(tiles) == len(regions.boxes)
    for pixels, tile in tiles:
        x0, y0, x1, y1 = map(int, tile.territory)
        assert np.array_equal(
            pixels[y0 - tile.top : y1 - tile.top, x0 - tile.left : x1 - tile.left], scaled[y0:y1, x0:x1]
        )


@given(boxes, st.integers(0, 400))
def test_of_two_territories_side_by_side_exactly_one_has_each_box(xyxy, line):
    territories = np.array([[-np.inf, -np.inf, line, np.inf], [line, -np.inf, np.inf, np.inf]])
    on_the_line = [[line - 5, 0, line + 5, 10]]
    inside = centred_in(np.vstack([xyxy, on_the_line]), territories)
    assert (inside.sum(axis=1) == 1).all()
    assert inside[:, 1].tolist() == [*(xyxy[:, 0] + xyxy[:, 2] >= 2 * line), True]
