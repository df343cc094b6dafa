"""Scores every offloading policy on the test split, under the same budgets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, product
from pathlib import Path

import numpy as np

from edgeship.evaluation.plots import offloading_figure
from edgeship.evaluation.tables import offloading_table
from edgeship.formats.dataset import Dataset, Example
from edgeship.formats.folders import whole_folder
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.scores import Offloading, Outcome
from edgeship.metrics.matching import F1Counts
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.region_detector import RegionDetector
from edgeship.terminal import progress, say_table
from edgeship.video.offload.bandwidth import Bandwidth
from edgeship.video.offload.offloader import Offloader
from edgeship.video.offload.planner import PLANNED_QUALITY, Budget, Planner
from edgeship.video.offload.policies import Policy
from edgeship.video.offload.server import RegionServer

ORIGIN_QUALITIES = (10, 20, 40, 60, 80)
"""Each leads to another scale. The whole-frame baseline is given the one that scores best on the test split itself."""


@dataclass(frozen=True)
class Trial:
    """Labelled frames, and the two engines."""

    examples: Sequence[Example]
    classes: Sequence[str]
    device: Detector
    server: RegionDetector

    def counts(self, found: Detections, names: Sequence[str], example: Example) -> F1Counts:
        ids = np.array([self.classes.index(name) if name in self.classes else -1 for name in names])
        return F1Counts.of(Detections(found.xyxy, found.scores, ids[found.class_ids]), example)


def compare_policies(
    trials: Sequence[Trial],
    policies: Mapping[str, Policy],
    links: Mapping[str, Bandwidth],
    fps: float,
    server_share: float = 1.0,
) -> Offloading:
    """F1 is over the objects of all trials together."""
    outcomes: dict[str, dict[str, Outcome]] = {name: {} for name in policies}
    with progress("Policies", len(policies) * len(links)) as bar:
        for (name, policy), (label, link) in product(policies.items(), links.items()):
            qualities = ORIGIN_QUALITIES if name == "origin" else (PLANNED_QUALITY,)
            runs = (_pooled(_offloaded(trials, policy, quality, link, fps, server_share)) for quality in qualities)
            outcomes[name][label] = max(runs, key=lambda outcome: outcome.f1)
            bar.update()
    mbps = {label: float(link.mbps[0]) for label, link in links.items() if len(link.mbps) == 1}
    return Offloading(fps=fps, mbps=mbps, full_frame=_pooled(_full_frames(trials)), policies=outcomes)


def score_offloading(
    dataset: Path,
    engine: Path,
    server_engine: Path,
    policies: Mapping[str, Policy],
    links: Mapping[str, Bandwidth],
    fps: float,
    server_share: float,
    out: Path,
) -> Offloading:
    data = Dataset(dataset)
    trial = Trial(data.examples("test"), data.classes, Detector.load(engine), RegionDetector.load(server_engine))
    with whole_folder(out, dataset, engine, server_engine) as folder:
        (scores := compare_policies([trial], policies, links, fps, server_share)).write(folder)
        offloading_figure(scores).savefig(folder / "offloading.png", dpi=110)
    say_table(offloading_table(scores))
    return scores


def _offloaded(
    trials: Sequence[Trial], policy: Policy, quality: int, link: Bandwidth, fps: float, server_share: float
) -> Iterator[tuple[F1Counts, int]]:
    indices = count()
    for trial in trials:
        in_order = sorted(trial.examples, key=lambda each: (each.video or "", each.frame or 0))
        for _, frames in groupby(in_order, key=lambda each: each.video):
            offloader = Offloader(trial.device, RegionServer(trial.server), fps, policy, Planner(quality))
            for example in frames:
                result = offloader(read_rgb(example.path), Budget(link.frame_bytes(next(indices), fps), server_share))
                yield trial.counts(result.found, offloader.classes, example), result.bytes


def _full_frames(trials: Sequence[Trial]) -> Iterator[tuple[F1Counts, int]]:
    """The server on each frame as it is, and that frame's size as a JPEG of quality 90."""
    for trial in trials:
        for example in trial.examples:
            rgb = read_rgb(example.path)
            yield trial.counts(trial.server.whole(rgb), trial.server.whole.classes, example), len(encode_jpeg(rgb, 90))


def _pooled(frames: Iterable[tuple[F1Counts, int]]) -> Outcome:
    counts, sizes = zip(*frames, strict=True)
    return Outcome(f1=sum(counts, F1Counts()).f1, frame_bytes=round(np.mean(sizes)))
