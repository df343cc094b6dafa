import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship import Detections, Tracker
from edgeship.video.association import cheapest_flow
from edgeship.video.follower import EngineTracker
from edgeship.video.motion import POSITION, VELOCITY, Kalman
from edgeship.video.tracker import TrackerSettings

FPS = 25


def seen(*objects):
    """Each is (left, score), or (left, score, class id), and 40×80 px."""
    rows = np.reshape([(*each, 0)[:3] for each in objects], (-1, 3))
    return Detections(rows[:, :1] * (1, 0, 1, 0) + (0, 100, 40, 180), rows[:, 1], rows[:, 2].astype(int))


def ids_over(frames):
    tracker = Tracker(FPS)
    return [tracker.update(seen(*objects)).ids.tolist() for objects in frames]


@given(st.integers(0, 7), st.integers(0, 7), st.integers(0, 2**32))
def test_the_assignment_costs_what_a_flow_solver_finds(detections, tracks, seed):
    costs = np.random.default_rng(seed).integers(0, 100, (detections, tracks + 2))
    graph = networkx.DiGraph()
    graph.add_node("sink", demand=detections)
    graph.add_edges_from([("new", "sink"), ("clutter", "sink")])
    graph.add_edges_from([(track, "sink") for track in range(tracks)], capacity=1)
    for row, own in enumerate(costs.tolist()):
        graph.add_node(f"detection {row}", demand=-1)
        graph.add_weighted_edges_from(
            (f"detection {row}", *edge) for edge in zip([*range(tracks), "new", "clutter"], own, strict=True)
        )

    flow = cheapest_flow(costs[:, :-2], costs[:, -2], costs[:, -1])
    chosen = np.where(flow.new, tracks, tracks + 1)
    chosen[flow.detections] = flow.tracks
    assert len(set(flow.tracks)) == len(flow.tracks)
    assert costs[np.arange(detections), chosen].sum() == networkx.min_cost_flow_cost(graph)


@given(st.integers(0, 2**32))
def test_the_filter_equals_the_textbooks(seed):
    random, noise = np.random.default_rng(seed), TrackerSettings().noise
    kalman = Kalman(noise)
    state = kalman.start(np.full((1, 4), 100.0))
    mean, covariance = np.array([100.0, 0]), np.diag([noise.measurement[0], noise.first_speed[0]]) ** 2
    for seconds, measured, doubt in random.uniform((0.01, 90, 1), (0.3, 110, 4), (8, 3)):
        kalman.predict(state, seconds)
        kalman.correct(state, np.array([0]), np.full((1, 4), measured), np.array([doubt]))
        step = np.array([[1, seconds], [0, 1]])
        mean = step @ mean
        covariance = step @ covariance @ step.T + seconds * np.diag([noise.drift[0], noise.acceleration[0]]) ** 2
        gain = covariance[:, 0] / (covariance[0, 0] + doubt * noise.measurement[0] ** 2)
        mean, covariance = mean + gain * (measured - mean[0]), covariance - np.outer(gain, covariance[0])
    assert state[[POSITION, VELOCITY], 0, 0] == pytest.approx(mean)


def test_a_weak_detection_continues_a_track_but_starts_none():
    frames = [[(4 * at, 1.0 if at < 5 else 0.2), (500, 0.2)] for at in range(40)]
    assert ids_over(frames)[2:] == [[1]] * 38


def test_a_missed_object_is_carried_then_hidden_and_gets_its_id_back():
    tracker = Tracker(FPS)
    tracks = [tracker.update(seen() if 20 <= at < 35 else seen((4 * at, 1.0))) for at in range(40)]
    assert (tracks[20].predicted.tolist(), tracks[20].boxes.xyxy[0, 0]) == ([True], pytest.approx(80, abs=2))
    assert (tracks[34].ids.tolist(), tracks[35].ids.tolist()) == ([], [1])


def test_an_object_that_is_gone_for_long_is_forgotten():
    assert ids_over([[(0, 1.0)]] * 5 + [[]] * 10 * FPS + [[(0, 1.0)]] * 5)[-1] == [2]


def test_a_flash_is_never_shown_but_a_steady_middling_score_soon_is():
    ids = ids_over([[(0, 0.75), *[(500, 0.85)] * (at == 3)] for at in range(12)])
    assert ({id_ for own in ids for id_ in own}, ids[8]) == ({1}, [1])


def test_objects_that_cross_keep_their_ids_and_one_wrong_label_changes_nothing():
    tracker = Tracker(FPS)
    for at in range(60):
        tracks = tracker.update(seen((4 * at, 0.9, 1) if at == 59 else (4 * at, 1.0, 0), (240 - 4 * at, 1.0, 1)))
    assert (tracks.ids.tolist(), tracks.boxes.class_ids.tolist()) == ([1, 2], [0, 1])
    assert tracks.boxes.xyxy[:, 0] == pytest.approx([236, 4], abs=2)


def test_a_jolt_of_the_camera_or_dropped_frames_break_no_track_when_they_are_told():
    def last_id(left, **told):
        tracker = Tracker(FPS)
        for at in range(20):
            tracker.update(seen((6 * at, 1.0)))
        tracks = tracker.update(seen((left, 1.0)), **told)
        return tracks.ids[~tracks.predicted].tolist()

    assert last_id(180, camera=np.array([[1.0, 0, 60], [0, 1, 0]])) == last_id(180, frames=11) == [1] != last_id(180)


@pytest.mark.parametrize(("score", "continued"), [(0.21, True), (0.19, False)])
def test_an_engines_detection_continues_a_track_down_to_two_fifths_of_its_threshold(score, continued):
    tracker = EngineTracker(threshold=0.5, fps=FPS)
    for _ in range(5):
        tracker.update(seen((0, 0.9)))
    assert tracker.update(seen((0, score))).predicted.tolist() == [not continued]
