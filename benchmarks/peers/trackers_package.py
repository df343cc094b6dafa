"""Runs the `trackers` package at its defaults, in its own environment. Usage: python trackers_package.py JOB.pickle

The job holds each sequence's frame rate and detections. It is replaced by each tracker's boxes, ids and seconds.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import supervision
import trackers

job, results = Path(sys.argv[1]), {}
PEERS = {
    "SORT": trackers.SORTTracker,
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
    "C-BIoU": trackers.CBIoUTracker,
    "BoT-SORT": lambda **given: trackers.BoTSORTTracker(**given, enable_cmc=False),
}
for name, make in PEERS.items():
    for sequence, (fps, frames) in pickle.loads(job.read_bytes()).items():
        tracker, tables = make(frame_rate=fps), [np.reshape(rows, (-1, 5)) for rows in frames]
        inputs = [
            supervision.Detections(rows[:, :4], confidence=rows[:, 4], class_id=np.zeros(len(rows), int))
            for rows in tables
        ]
        started = time.perf_counter()
        outputs = [tracker.update(each) for each in inputs]
        seconds = time.perf_counter() - started
        shown = [each[each.tracker_id >= 0] if len(each) else None for each in outputs]
        tracks = [(each.xyxy.tolist(), each.tracker_id.tolist()) if each else ([], []) for each in shown]
        results.setdefault(name, {})[sequence] = tracks, seconds
job.write_bytes(pickle.dumps(results))
