"""Region offloading against the paper's baselines, and the time that choosing takes."""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import show, side_by_side
from benchmarks.models import cut_in_time, engine, leaving_out, made
from edgeship import Detector
from edgeship.evaluation.offloading import Trial, compare_policies
from edgeship.evaluation.plots import offloading_figure
from edgeship.evaluation.tables import offloading_table
from edgeship.formats.dataset import Dataset
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.runtime.region_detector import RegionDetector
from edgeship.video.offload import planner
from edgeship.video.offload.bandwidth import Bandwidth
from edgeship.video.offload.cam import cam_policy
from edgeship.video.offload.climb import climb
from edgeship.video.offload.offloader import Offloader
from edgeship.video.offload.policies import POLICIES, around, heat
from edgeship.video.offload.server import RegionServer

app = typer.Typer(add_completion=False)
TARGET, FPS, TIGHT_MBPS, FOUR_K = "openvino-fp32", 30, (1, 2, 4), (2160, 3840)
VIDEOS = ("DJI-00760", "DJI_0005", "DJI_0013", "DJI_0762")
STREET_FRAMES = {"train": range(1, 281), "val": range(291, 371), "test": range(381, 526)}


def trial(dataset: Path, device: tuple[str, ...], server: tuple[str, ...]) -> Trial:
    data, engines = (
        Dataset(dataset),
        (engine(dataset, "device", TARGET, *device), engine(dataset, "server", TARGET, *server)),
    )
    return Trial(data.examples("test"), data.classes, Detector.load(engines[0]), RegionDetector.load(engines[1]))


def aerial_trial(video: str, data: Path, work: Path) -> Trial:
    sizes = (("input_size=[288,512]", "steps=1000"), ("input_size=[1088,1920]", "steps=1000"))
    return trial(leaving_out(video, data, work / video), *sizes)


def compare(trials: list[Trial], work: Path, plot: Path | None, quarter: bool) -> None:
    """The trace is generated: each frame's bandwidth is drawn anew, between 0.5 and 8 Mbit/s."""
    links = {f"{mbps} Mbit/s": Bandwidth.constant(mbps) for mbps in TIGHT_MBPS}
    links["trace"] = Bandwidth(np.arange(1000) / FPS, 2 ** np.random.default_rng(0).uniform(-1, 3, 1000))
    if quarter:
        smallest = min(len(encode_jpeg(read_rgb(each.path), 90)) for own in trials for each in own.examples)
        links["a quarter of the smallest JPEG"] = Bandwidth.constant(smallest / 4 * 8 * FPS / 1e6)
    scores = compare_policies(
        trials, POLICIES | {"cam": cam_policy(made(work / "cam.onnx", "offload-cam"))}, links, FPS
    )
    header, *rows = offloading_table(scores)
    show(header, rows)
    if plot:
        offloading_figure(scores).savefig(plot, dpi=110)


@app.command()
def aerial(data: Path, work: Path, plot: Path | None = None) -> None:
    """DATA is aerial-cars. Each video is scored by engines that never saw it."""
    compare([aerial_trial(video, data, work) for video in VIDEOS], work, plot, quarter=True)


@app.command()
def street(sequence: Path, work: Path) -> None:
    """SEQUENCE is MOT16-09. The server has the default engine."""
    dataset = cut_in_time(sequence, STREET_FRAMES, work / "mot16")
    compare([trial(dataset, ("input_size=[128,192]", "steps=1000"), ())], work, None, quarter=False)


@app.command()
def choosing(data: Path, work: Path) -> None:
    """On the frames of aerial-cars with the most vehicles, enlarged to 4K."""
    own = aerial_trial(VIDEOS[0], data, work)
    frames = [cv2.resize(read_rgb(each.path), FOUR_K[::-1]) for each in own.examples]
    server, plans = planner.Sharpness(own.server.whole.spec, FOUR_K), planner.Planner()
    offloader = Offloader(own.device, RegionServer(own.server), FPS)

    def choose(mbps: float):
        budget = planner.Budget(Bandwidth.constant(mbps).frame_bytes(0, FPS))
        return lambda rgb: plans.sizes(heat(offloader.look(rgb)), server, budget, FOUR_K)

    times = side_by_side({f"{mbps} Mbit/s, ms": choose(mbps) for mbps in (1, 4, 20, 100)}, frames)
    show(list(times), [[f"{each:.1f}" for each in times.values()]])
    shares = list(_shares_of_the_best(server, plans))
    show(
        ["Cases", "Mean share of the best utility", "Worst"],
        [[len(shares), f"{np.mean(shares):.4f}", f"{min(shares):.4f}"]],
    )


def _shares_of_the_best(server: planner.Sharpness, plans: planner.Planner):
    """Generated cases of up to four regions, against trying every combination of scales."""
    random = np.random.default_rng(1)
    for _ in range(1000):
        corners = random.uniform(0, (3500, 1800), (random.integers(2, 5), 2))
        xyxy = np.hstack([corners, corners + random.uniform(40, 300, corners.shape)])
        wish = around(xyxy, random.uniform(0.1, 1, len(xyxy)), FOUR_K)
        _, utility, costs = plans.options(wish, server)
        budgets = costs[..., -1].sum(axis=1) * (10 ** random.uniform(-1.5, 0), random.choice([0.6, 9]))
        rows, every = np.arange(len(utility)), np.array(list(product(range(utility.shape[1]), repeat=len(utility))))
        if best := utility[rows, every].sum(axis=1)[(budgets >= costs[:, rows, every].sum(axis=2).T).all(axis=1)].max():
            yield utility[rows, climb(utility, costs, budgets)].sum() / best


if __name__ == "__main__":
    app()
