from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship.errors import EdgeshipError
from edgeship.formats.model import Conversion
from edgeship.runtime.detections import Detections
from edgeship.runtime.regions import Regions
from edgeship.video.offload.bandwidth import Bandwidth
from edgeship.video.offload.cam import hot_boxes
from edgeship.video.offload.climb import climb
from edgeship.video.offload.fusion import fuse
from edgeship.video.offload.parcel import Parcel
from edgeship.video.offload.planner import Budget, Planner, Sharpness
from edgeship.video.offload.policies import Scene, around, join, origin
from tests.support import plain_spec

FRAME = (240, 320)
NOISE = np.random.default_rng(0).integers(0, 256, (*FRAME, 3), np.uint8)
SMOOTH = cv2.resize(NOISE[:6, :8], FRAME[::-1])
CURVE = Conversion(runtime_version="", output_error=0, f1_by_side=((4, 0.1), (8, 0.5), (16, 0.8), (32, 0.9)))
SERVER, DEVICE = (Sharpness(plain_spec(size, conversion=CURVE), FRAME) for size in (FRAME, (60, 80)))
seeds = st.integers(0, 10_000)


def random_wish(seed, most=30):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, (310, 230), (random.integers(1, most), 2))
    return around(
        np.hstack([corners, corners + random.uniform(1, 70, corners.shape)]), random.random(len(corners)), FRAME
    )


@given(seeds, st.integers(1, 4), st.floats(0.02, 1), st.sampled_from([0.3, 0.6, np.inf]))
def test_hill_climbing_keeps_both_budgets_and_comes_near_exhaustive_search(seed, count, byte_share, area_share):
    random, scales = np.random.default_rng(seed), np.array([0, 0.15, 0.25, 0.4, 0.6, 1])
    areas = random.uniform(1, 6, (count, 1))
    utility = random.uniform(0.2, 2, (count, 1)) * np.interp(
        scales * random.uniform(10, 60, (count, 1)), *np.transpose([(0, 0), *CURVE.f1_by_side])
    )
    costs, rows = np.stack([areas * scales**2, areas * (scales > 0)]), np.arange(count)
    budgets = np.array([byte_share, area_share]) * areas.sum()
    feasible = [each for each in product(range(6), repeat=count) if (costs[:, rows, each].sum(axis=1) <= budgets).all()]
    chosen = climb(utility, costs, budgets)
    assert tuple(chosen) in feasible
    assert utility[rows, chosen].sum() >= 0.98 * max(utility[rows, each].sum() for each in feasible)


@given(seeds, st.integers(0, 30_000), st.floats(0, 1), st.booleans())
def test_a_parcel_never_exceeds_either_budget(seed, size, share, noisy):
    planned = Planner().parcel(NOISE if noisy else SMOOTH, random_wish(seed), SERVER, Budget(size, share))
    assert planned or size < 1000 or share < 0.5
    if planned:
        assert len(planned[1]) <= size
        assert share == 1 or planned[0].regions.areas.sum() <= share * np.prod(FRAME)


def test_a_link_that_can_carry_the_whole_frame_carries_nothing_twice():
    wish = join(random_wish(3), origin(Scene(SMOOTH, 0, None, None))._replace(worths=np.array([0.2])))
    ample, tight = (Planner().parcel(NOISE, wish, SERVER, Budget(size))[0].regions.boxes for size in (10**6, 2000))
    assert (ample.tolist(), len(tight) > 1) == ([[0, 0, 320, 240]], True)


@given(seeds)
def test_regions_arrive_where_they_were_cut(seed):
    regions = random_wish(seed).regions
    sizes = regions.boxes[:, 2:] - regions.boxes[:, :2]
    sizes = -(-sizes // 16) * 16
    parcel = Parcel.from_bytes(Parcel.cut(SMOOTH, regions, sizes).to_bytes(95))
    assert (parcel.frame_size, parcel.regions.boxes.tolist()) == (FRAME, regions.boxes.tolist())
    for (x0, y0, x1, y1), _, (left, top, right, bottom) in parcel.rows:
        sent, wanted = parcel.atlas[top:bottom, left:right], SMOOTH[y0:y1, x0:x1]
        assert sent.mean(axis=(0, 1)) == pytest.approx(wanted.mean(axis=(0, 1)), abs=12)


@given(st.integers(0, 400), st.binary(max_size=6), st.booleans())
def test_a_damaged_parcel_is_refused_or_stays_within_its_frame(place, junk, cut):
    whole = Parcel.cut(SMOOTH, Regions.whole(FRAME), np.array([[32, 24]])).to_bytes(50)
    try:
        parcel = Parcel.from_bytes(whole[:place] + junk + (b"" if cut else whole[place + len(junk) :]))
    except EdgeshipError:
        return
    assert (parcel.regions.boxes[:, 2:] <= parcel.frame_size[::-1]).all()


def test_a_small_jpeg_that_declares_a_huge_picture_is_not_decoded():
    whole = Parcel.cut(SMOOTH, Regions.whole(FRAME), np.array([[32, 24]])).to_bytes(50)
    with pytest.raises(EdgeshipError, match="too many"):
        Parcel.from_bytes(whole.replace(b"\x08\x00\x18\x00\x20", b"\x08\x70\x00\x70\x00"))


def test_the_server_overrules_the_device_only_where_it_looked():
    def found(*rows):
        return Detections(
            np.float32([(x, 20, x + 30, 50) for x, _ in rows]),
            np.float32([s for _, s in rows]),
            np.zeros(len(rows), int),
        )

    left = np.array([[0, 0, 200, 80]])
    parcel = Parcel.cut(SMOOTH, Regions(left, left), np.array([[200, 80]]))
    fused = fuse(found((10, 0.4), (60, 0.4), (250, 0.4)), DEVICE, found((12, 0.9), (120, 0.8)), SERVER, parcel)
    (agreed, denied, new, unseen) = fused.scores[fused.xyxy[:, 0].argsort()]
    assert (agreed > 0.7, denied < 0.15, new > 0.5, unseen) == (True, True, True, pytest.approx(0.4))


def test_each_crop_has_its_own_class_and_a_cold_crops_box_is_removed():
    maps = np.zeros((12, 20, 3), np.float32)
    maps[1:3, 1:4, 0], maps[10:, 17:, 1], maps[10:, :2, 2] = 9, 6, 1
    boxes, peaks = hot_boxes(maps)
    assert (boxes.tolist(), peaks.tolist()) == ([[1, 1, 4, 3], [17, 10, 20, 12]], pytest.approx([1, 6 / 9]))


@pytest.mark.parametrize(
    "text",
    [
        "8\n2.4\n",
        "\ufeffFlight 7\r\nseconds,mbps\r\n100,8\r\n\r\n101,2.4\r\n,\r\n",
        "s;Mbit/s\n0;8,0\n1;2,4",
        '"0"\t"8"\n# a gust\n"1"\t"2.4"',
        "0, 8\n1, 2.4",
        "0 8\n1 2.4",
        "time,Mb/s\n0,8\n1,2.4",
        "Mbit/s\n8,0\n2,4",
        "note,Mbps,time\nclear,8,0\n,2.4,1",
    ],
)
def test_a_trace_as_people_save_it_holds_each_rate_and_then_repeats(tmp_path, text):
    (tmp_path / "trace.csv").write_text(text, encoding="utf-8")
    trace = Bandwidth.read(tmp_path / "trace.csv")
    assert [trace.frame_bytes(index, 10) for index in (0, 9, 10, 19, 20)] == [100_000, 100_000, 30_000, 30_000, 100_000]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,8\n1,fast", "line 2"),
        ("1,8\n0,2", "line 2"),
        ("-3", "line 1"),
        ("8\n1 2", "line 2"),
        ("mbps\n", "no bandwidth"),
        ("time,rate_kbps\n0,800", "is in kbps"),
        ("time,MB/s\n0,1", "is in MB/s"),
        ("seconds\n0\n1", "exactly one"),
    ],
)
def test_a_wrong_trace_names_its_line(tmp_path, text, message):
    (tmp_path / "trace.csv").write_text(text)
    with pytest.raises(EdgeshipError, match=message):
        Bandwidth.read(tmp_path / "trace.csv")
