"""Writes trackeval_reference.json. Run it where `trackeval` is installed: its OpenCV collides with the project's."""

import json
from pathlib import Path

import numpy as np

SEEDS = range(6)


def generated_sequence(seed):
    """The truth and a tracker's output, as each frame's boxes and ids, with misses, swaps, clutter and empty frames."""
    random, truth, found = np.random.default_rng(seed), [], []
    corners, ids = random.uniform(0, 120, (8, 2)), np.arange(8)
    for _ in range(60):
        corners += random.normal(0, 3, corners.shape)
        boxes = np.hstack([corners, corners + 40])
        ids = np.roll(ids, 1) + 3 if random.random() < 0.05 else ids
        present, detected = (random.random(8) < 0.85 * (random.random() > 0.08) for _ in range(2))
        truth.append((boxes[present], np.flatnonzero(present)))
        found.append(((boxes + random.normal(0, 4, boxes.shape))[detected], ids[detected]))
    return truth, found


def trackeval_input(truth, found):
    from trackeval.datasets import MotChallenge2DBox

    data = {"num_timesteps": len(truth)}
    for kind, frames in {"gt": truth, "tracker": found}.items():
        every = np.concatenate([ids for _, ids in frames])
        data[f"{kind}_ids"] = [np.unique(every).searchsorted(ids) for _, ids in frames]
        data |= {f"num_{kind}_ids": len(set(every)), f"num_{kind}_dets": len(every)}
    overlap = MotChallenge2DBox._calculate_box_ious
    data["similarity_scores"] = [
        overlap(a, b, box_format="x0y0x1y1") for (a, _), (b, _) in zip(truth, found, strict=True)
    ]
    return data


if __name__ == "__main__":
    from trackeval import metrics

    reference = {}
    for metric, field in ((metrics.HOTA(), "HOTA"), (metrics.CLEAR(), "MOTA"), (metrics.Identity(), "IDF1")):
        results = {str(seed): metric.eval_sequence(trackeval_input(*generated_sequence(seed))) for seed in SEEDS}
        for name, result in {**results, "all": metric.combine_sequences(results)}.items():
            reference.setdefault(name, []).append(float(np.mean(result[field])))
    Path(__file__).with_name("trackeval_reference.json").write_text(json.dumps(reference) + "\n")
