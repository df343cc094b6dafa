"""The robustness stage: mAP under packet loss, for ours and for what it competes with."""

import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgeship.evaluation.pictures import repairs
from edgeship.evaluation.transports import Transmission, Transports, timed
from edgeship.formats.dataset import Dataset, Example, spread
from edgeship.formats.folders import check_replaceable, folder_digest, whole_folder
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.model import ModelSpec, Size
from edgeship.formats.scores import REPAIRS, Method, Robustness, Spread
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.runtime.detections import Detections
from edgeship.settings import RobustnessSettings
from edgeship.split.channels import Bursts, Channel, Independent, Trace
from edgeship.split.detector import SplitDetector
from edgeship.terminal import progress

Draw = tuple[int | str, int]
"""A channel's name and a seed. Independent channels are named by their loss in percent."""
MOST_THREADS = 8


@dataclass
class Outcome:
    """What one method made of one image."""

    packets: int
    frame_bytes: int
    edge_seconds: float
    conceal_seconds: list[float] = field(default_factory=list)
    found: dict[Draw, Detections] = field(default_factory=dict)


def robustness(dataset: Path, split: Path, settings: RobustnessSettings, out: Path) -> None:
    check_replaceable(out)
    data, sweep = Dataset(dataset), Sweep(split, settings)
    truth = GroundTruth(spread(data.examples("test"), settings.images), data.classes)
    methods = sweep.score(truth)
    with whole_folder(out, dataset, split) as folder:
        Robustness(
            model_digest=ModelSpec.read(split).model_digest,
            data_digest=data.info.digest,
            files_digest=folder_digest(split),
            images=len(truth.examples),
            burst_length=settings.burst_length,
            trace_loss=sweep.channels["trace"].loss if settings.trace else None,
            methods={name: _with_gain(method, methods.get("none")) for name, method in methods.items()},
        ).write(folder)
        busiest = max(truth.examples, key=lambda example: min(len(example.xyxy), 12))
        (folder / REPAIRS).write_bytes(encode_jpeg(sweep.picture(busiest)))


class Sweep:
    def __init__(self, split: Path, settings: RobustnessSettings) -> None:
        self.split, self.baselines = split, tuple(dict.fromkeys(settings.baselines))
        self.highest = max(settings.loss_percents)
        self.channels: dict[int | str, Channel] = {
            percent: Independent(percent / 100) for percent in sorted({0, *settings.loss_percents})
        }
        self.channels["bursts"] = Bursts(self.highest / 100, settings.burst_length)
        if settings.trace:
            self.channels["trace"] = Trace.read(Path(settings.trace))
        repeated = (self.highest, "bursts", "trace")
        self.draws = [
            (name, seed) for name in self.channels for seed in range(settings.seeds if name in repeated else 1)
        ]
        self._of_thread = threading.local()

    @property
    def transports(self) -> Transports:
        """Each thread has its own, on one core, so the times are those of one thread."""
        if not hasattr(self._of_thread, "transports"):
            detector = SplitDetector.load(self.split, SCORING_MIN_SCORE, threads=1)
            self._of_thread.transports = Transports(detector, self.baselines, list(self.channels.values()))
        return self._of_thread.transports

    def score(self, truth: GroundTruth) -> dict[str, Method]:
        by_method = defaultdict(list)
        pool = ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1))
        try:
            with threadpool_limits(1), progress("Losing packets", len(truth.examples)) as bar:
                for outcomes in pool.map(self._send, range(len(truth.examples)), truth.examples):
                    for name, outcome in outcomes.items():
                        by_method[name].append(outcome)
                    bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
        return {name: self._summarise(outcomes, truth) for name, outcomes in by_method.items()}

    def picture(self, example: Example) -> np.ndarray:
        rgb, detector = read_rgb(example.path), self.transports.detector
        repaired = {
            name: sent.conceal(arrived)
            for name, sent in self.transports(rgb)
            if sent.conceal and (arrived := self._arrivals(sent, (self.highest, 0), 0)).any()
        }
        return repairs(detector, rgb, detector.features(rgb), repaired)

    def _arrivals(self, sent: Transmission, draw: Draw, image: int) -> np.ndarray:
        """Every method meets the same random numbers, and a higher loss rate loses what a lower one did."""
        return self.channels[draw[0]].arrivals(sent.packets, np.random.default_rng([draw[1], image]))

    def _send(self, image: int, example: Example) -> dict[str, Outcome]:
        outcomes = {}
        for name, sent in self.transports(read_rgb(example.path)):
            outcome = outcomes[name] = Outcome(sent.packets, sent.frame_bytes, sent.edge_seconds)
            for draw in self.draws:
                outcome.found[draw] = self._receive(
                    sent, self._arrivals(sent, draw, image), example.size, outcome, draw
                )
        return outcomes

    def _receive(self, sent: Transmission, arrived: np.ndarray, size: Size, outcome: Outcome, draw: Draw) -> Detections:
        if sent.deliver:
            return sent.deliver(arrived)
        if not sent.conceal or not arrived.any():
            return Detections.empty()  # A wholly lost frame counts as all misses.
        features, seconds = timed(partial(sent.conceal, arrived))
        if draw[0] == self.highest:
            outcome.conceal_seconds.append(seconds)
        return self.transports.detector.detect(features, size)

    def _summarise(self, outcomes: list[Outcome], truth: GroundTruth) -> Method:
        scores = defaultdict(list)
        for draw in self.draws:
            scores[draw[0]].append(
                truth.score([each.found[draw] for each in outcomes], self.transports.detector.classes).map50
            )
        spreads = {name: Spread(mean=np.mean(own), lowest=min(own), highest=max(own)) for name, own in scores.items()}
        conceal_seconds = [seconds for each in outcomes for seconds in each.conceal_seconds]
        return Method(
            frame_bytes=round(np.mean([each.frame_bytes for each in outcomes])),
            packets=round(np.mean([each.packets for each in outcomes])),
            edge_ms=1000 * np.median([each.edge_seconds for each in outcomes]),
            conceal_ms=1000 * np.median(conceal_seconds) if conceal_seconds else None,
            independent={name: each for name, each in spreads.items() if isinstance(name, int)},
            bursts=spreads["bursts"],
            trace=spreads.get("trace"),
        )


def _with_gain(method: Method, no_recovery: Method | None) -> Method:
    """The paper's Table II: the area between the two curves, divided by the range of loss."""
    if no_recovery is None:
        return method
    percents = list(method.independent)
    gains = np.array([method.independent[each].mean - no_recovery.independent[each].mean for each in percents])
    area = ((gains[1:] + gains[:-1]) / 2 * np.diff(percents)).sum()
    return method.model_copy(update={"mean_gain": float(area / max(percents))})
