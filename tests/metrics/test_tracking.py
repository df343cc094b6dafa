"""Against TrackEval's own results, which tests/metrics/make_trackeval_reference.py stored."""

import json
from pathlib import Path

import pytest

from edgeship.metrics.tracking import Labelled, TrackingCounts, score_tracks
from tests.metrics.make_trackeval_reference import SEEDS, generated_sequence

REFERENCE = json.loads(Path(__file__).with_name("trackeval_reference.json").read_text())


def scored(seed):
    return score_tracks(*([Labelled(*frame) for frame in frames] for frames in generated_sequence(seed)))


@pytest.mark.parametrize("name", REFERENCE)
def test_equals_trackeval(name):
    counts = TrackingCounts.total(map(scored, SEEDS)) if name == "all" else scored(int(name))
    assert [counts.hota, counts.mota, counts.idf1] == pytest.approx(REFERENCE[name], abs=1e-9)
    assert 0.1 < counts.hota < 0.9
