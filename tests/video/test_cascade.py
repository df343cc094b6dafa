import re

import numpy as np
import pytest

from edgeship.evaluation.verdicts import judge_engine
from edgeship.formats.mot import read_mot
from edgeship.formats.scores import Score
from edgeship.runtime.detections import pairwise_iou
from edgeship.runtime.region_detector import RegionDetector
from edgeship.runtime.regions import Regions
from edgeship.settings import Limits
from tests.support import edgeship
from tests.video.footage import FRAMES, LATECOMER_FROM, SIZE, boxes_at, picture


def true_xyxy(frame):
    return np.array([box[2:] for box in boxes_at(frame)], float)


@pytest.mark.parametrize("motion", ["kalman", "decay"])
def test_the_cascade_follows_every_object_with_fewer_operations(flight, tmp_path, motion):
    options = ("--proposal", flight.small, "--motion", motion, "--fps", "10", "--out", tmp_path / "tracks.txt")
    said = edgeship("track", flight.large, flight.frames, *options).stdout
    ours, whole = map(int, re.search(r"took (\d+) million.* take (\d+)", said).groups())
    assert 0 < ours < 0.7 * whole
    rows, ids = read_mot(tmp_path / "tracks.txt"), set()
    for frame in (*range(5, LATECOMER_FROM), *range(LATECOMER_FROM + 5, FRAMES + 1)):
        overlaps = pairwise_iou(true_xyxy(frame), rows[frame][:, 1:5])
        assert overlaps.max(axis=1).min() > 0.6
        ids |= set(enumerate(rows[frame][overlaps.argmax(axis=1), 0]))
    assert len(ids) == 3


def test_only_the_regions_are_searched_and_never_for_more_than_the_whole_frame(flight):
    detector, rgb = RegionDetector.load(flight.large), picture(boxes_at(12))
    found = detector(rgb, detector.regions_around(true_xyxy(12)[1:2], SIZE)[0])
    assert (pairwise_iou(found.xyxy, true_xyxy(12)) > 0.6).tolist() == [[False, True, False]]
    assert detector.macs == detector.small.spec.macs < detector.whole.spec.macs / 4
    found = detector(rgb, Regions.join(*[Regions.whole(SIZE)] * 3))
    assert (len(found), detector.macs) == (3, detector.small.spec.macs + detector.whole.spec.macs)
    assert len(detector(rgb, detector.regions_around(np.empty((0, 4)), SIZE)[0])) == 0


def test_labelled_video_is_scored_for_tracking_and_the_gate_judges_the_input_for_regions(flight, tmp_path):
    edgeship("evaluate", flight.dataset, flight.large, "--out", tmp_path / "score")
    score = Score.read(tmp_path / "score")
    assert (score.tracking.frames, score.tracking.mean_delay) == (FRAMES, 0)
    assert min(score.tracking.mota, score.tracking.idf1) > 0.8
    assert abs(score.regions_drop) < 0.05
    broken = judge_engine(score.model_copy(update={"regions_drop": 0.5}), score.accuracy, Limits())
    assert [reason.split(" costs")[0] for reason in broken.reasons] == ["its input for regions"]
