from pathlib import Path

import numpy as np
import pytest

from edgeship.formats.dataset import Example
from edgeship.metrics.delay import mean_delay
from edgeship.metrics.matching import IGNORED, WRONG, F1Counts, match
from edgeship.runtime.detections import Detections


def at(places):
    return np.reshape([(100 * place, 0, 100 * place + 50, 50) for place in places], (-1, 4)).astype(np.float32)


def frame(number, places, classes=None, ignored=()):
    """An object's id is its place."""
    classes = np.array(classes or [0] * len(places), int)
    return Example(Path(), "", (50, 999), at(places), classes, np.isin(places, ignored), "v", number, np.array(places))


def seen(*rows):
    """Each is (place, score, class)."""
    places, scores, classes = np.reshape(rows, (-1, 3)).T
    return Detections(at(places), scores, classes.astype(int))


def test_the_best_detection_takes_an_object_and_an_ignored_region_counts_for_nothing():
    found, truth = seen((0, 0.5, 0), (0, 0.9, 0), (1, 0.9, 1), (2, 0.9, 0)), frame(1, [0, 1, 2], ignored=[2])
    assert match(found, truth).tolist() == [WRONG, 0, WRONG, IGNORED]
    assert F1Counts.of(found, truth).f1 == pytest.approx(2 * 1 / (3 + 2))


def test_delay_counts_from_the_first_appearance_and_an_object_never_found_costs_its_span():
    frames = [frame(number, [0, 1] if number >= 3 else [0]) for number in range(1, 7)]
    assert mean_delay(frames, [seen(), seen()] + [seen((0, 0.9, 0))] * 4) == (2 + 4) / 2


def test_the_threshold_is_the_lowest_that_is_precise_enough():
    frames = [frame(number, [0]) for number in range(1, 6)]
    found = [seen((0, 0.3, 0), (5, 0.4, 0), (6, 0.4, 0))] + [seen((0, 0.9, 0))] * 4
    assert [mean_delay(frames, found, precision) for precision in (0.8, 0.7)] == [1, 0]
    assert mean_delay(frames, [seen((5, 0.9, 0))] * 5) is None


def test_classes_weigh_the_same_and_a_wrong_label_finds_nothing():
    frames = [frame(number, [0, 1, 2], [0, 0, 1]) for number in range(1, 21)]
    found = [seen((0, 0.9, 0), (1, 0.9, 0), (2, 0.9, int(number >= 2))) for number in range(20)]
    assert mean_delay(frames, found) == (0 + 2) / 2
