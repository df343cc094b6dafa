"""Tracking scores, where the test split is labelled video."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edgeship.formats.dataset import NO_TRACK, Example
from edgeship.formats.images import read_rgb
from edgeship.formats.scores import Tracking
from edgeship.metrics.delay import mean_delay
from edgeship.metrics.matching import in_ignored, match
from edgeship.metrics.tracking import Labelled, TrackingCounts, score_tracks
from edgeship.runtime.detections import Detections
from edgeship.video.feeds import USUAL_FPS
from edgeship.video.follower import EngineTracker
from edgeship.video.tracker import Tracks

LONGEST_GAP_SECONDS = 0.5
"""Frames that lie further apart are tracked as separate clips."""
SHORTEST_CLIP = 10


def score_tracking(examples: Sequence[Example], found: Sequence[Detections], threshold: float) -> Tracking | None:
    """`found` holds the weak detections too, with the examples' class ids."""
    clips = list(_clips(examples))
    if not clips:
        return None
    counts = TrackingCounts.total(_score_clip([(examples[at], found[at]) for at in clip], threshold) for clip in clips)
    frames = [replace(examples[at], video=str(number)) for number, clip in enumerate(clips) for at in clip]
    delay = mean_delay(frames, [found[at] for clip in clips for at in clip])
    return Tracking(frames=len(frames), hota=counts.hota, mota=counts.mota, idf1=counts.idf1, mean_delay=delay)


def true_tracks(example: Example) -> Labelled:
    assert example.track_ids is not None
    counted = ~example.ignored & (example.track_ids != NO_TRACK)
    return Labelled(example.xyxy[counted], example.track_ids[counted])


def judged_tracks(tracks: Tracks, example: Example) -> Labelled:
    """Without those in an ignored region, or on an object that has no id."""
    assert example.track_ids is not None
    objects = match(tracks.boxes, example)
    has_id = np.append(example.track_ids != NO_TRACK, False)[np.where(objects < 0, -1, objects)]
    counted = np.where(objects < 0, ~in_ignored(tracks.boxes.xyxy, example).any(axis=1), has_id)
    return Labelled(tracks.boxes.xyxy[counted], tracks.ids[counted])


def _clips(examples: Sequence[Example]) -> Iterator[list[int]]:
    frames = sorted(
        (each.video, each.frame, at) for at, each in enumerate(examples) if each.video and each.frame is not None
    )
    cuts = [
        place
        for place, ((video, frame, at), (next_video, next_frame, _)) in enumerate(pairwise(frames), 1)
        if video != next_video or not 0 < next_frame - frame <= max(1, LONGEST_GAP_SECONDS * _fps(examples[at]))
    ]
    for start, end in pairwise([0, *cuts, len(frames)]):
        clip = [at for *_, at in frames[start:end]]
        if len(clip) >= SHORTEST_CLIP and any(len(true_tracks(examples[at]).ids) for at in clip):
            yield clip


def _fps(example: Example) -> float:
    return example.fps or USUAL_FPS


def _score_clip(clip: Sequence[tuple[Example, Detections]], threshold: float) -> TrackingCounts:
    tracker, shown = EngineTracker(threshold, _fps(clip[0][0])), []
    numbers = [example.frame or 0 for example, _ in clip]
    for (example, found), frames in zip(clip, np.diff(numbers, prepend=numbers[0] - 1).tolist(), strict=True):
        tracker.advance(read_rgb(example.path), frames)
        shown.append(judged_tracks(tracker.correct(found), example))
    return score_tracks([true_tracks(example) for example, _ in clip], shown)
