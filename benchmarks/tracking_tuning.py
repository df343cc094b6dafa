"""Where the tracker's defaults come from, and what they are worth on a sequence that was left out of the tuning.

Settings are drawn around a first guess, and the best tenth are averaged. The draws do not depend on any sequence, so
one set of them serves every fold.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import show
from benchmarks.tracking import percents, read_sequences
from edgeship.metrics.tracking import TrackingCounts
from edgeship.video.motion import Noise
from edgeship.video.tracker import TrackerSettings

GUESS = {
    "least_overlap": 0.25,
    "score_worth": 0.2,
    "unseen_cost": 0.1,
    "widening": 0.5,
    "memory_seconds": 1.5,
    "carry_seconds": 0.15,
    "least_evidence": 0.2,
    "most_evidence": 1.1,
    "sureness_power": 4.0,
    "evidence_to_carry": 3.0,
    "weak_doubt": 4.0,
}
GUESSED_NOISE = [(0.1, 0.04, 0.15, 0.07), (0.15, 0.08, 0.08, 0.05), (0.7, 0.1, 0.05, 0.05), (2.0, 0.3, 0.1, 0.1)]
WEAK_SCORES, LOG_SPREAD = (0.5, 0.8), 0.5
sequences_of = cache(read_sequences)


def settings_of(logarithms: np.ndarray) -> TrackerSettings:
    weak_score, *values = (float(f"{value:.2g}") for value in np.exp(logarithms))
    noise = Noise(*map(tuple, np.reshape(values[len(GUESS) :], (4, 4)).tolist()))
    return TrackerSettings(weak_score=weak_score, noise=noise, **dict(zip(GUESS, values, strict=False)))


def counts_of(data: Path, logarithms: np.ndarray) -> dict[str, TrackingCounts]:
    return {name: sequence.track(settings_of(logarithms))[0] for name, sequence in sequences_of(data).items()}


def tuned(draws: np.ndarray, results: list[dict[str, TrackingCounts]], names: set[str]) -> np.ndarray:
    totals = [TrackingCounts.total(own[name] for name in names) for own in results]
    ranking = np.argsort([-(2 * each.hota + each.mota + each.idf1) for each in totals])
    return draws[ranking[: len(draws) // 10]].mean(axis=0)


def main(data: Path, count: int = 300) -> None:
    random, guess = np.random.default_rng(0), np.log([*GUESS.values(), *np.ravel(GUESSED_NOISE)])
    draws = np.column_stack(
        [np.log(random.uniform(*WEAK_SCORES, count)), random.normal(guess, LOG_SPREAD, (count, len(guess)))]
    )
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(counts_of, data), draws, chunksize=10))
    names = set(results[0])
    left_out = [counts_of(data, tuned(draws, results, names - {name}))[name] for name in names]
    on_all = counts_of(data, best := tuned(draws, results, names))
    rows = {"all sequences": on_all.values(), "the others, for each sequence": left_out}
    show(
        ["Tuned on", "HOTA", "MOTA", "IDF1"],
        [[name, *percents(TrackingCounts.total(own))] for name, own in rows.items()],
    )
    print(settings_of(best))


if __name__ == "__main__":
    typer.run(main)
