"""Time and error of concealing 30% loss on one thread: on a finished run's tensor, and on one of the paper's size."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.common import show, side_by_side, workspace
from edgeship import SplitDetector
from edgeship.formats.dataset import Dataset, spread
from edgeship.formats.images import read_rgb
from edgeship.split.baselines import BASELINES, Mosaic
from edgeship.split.channels import Independent
from edgeship.split.detector import conceal
from edgeship.split.packets import Interleaving
from edgeship.split.quantiser import Projection, quantise

VGG_CHANNELS_SENT, VGG_STEPS = 48, 1000


def compare(
    name: str, tensors: list[np.ndarray], projection: Projection, concealer: Callable, interleaving: Interleaving
) -> list[str]:
    """Both go from the packets that arrived to float features."""
    random, cases = np.random.default_rng(0), []
    for tensor in tensors:
        mosaic, payloads = Mosaic.of(tensor[0]), interleaving.payloads(quantise(projection(tensor), interleaving.bits))
        arrived = np.flatnonzero(Independent(0.3).arrivals(len(payloads), random)).tolist()
        cases.append(
            (tensor, {at: payloads[at] for at in arrived}, mosaic, Independent(0.3).arrivals(mosaic.packets, random))
        )
    work = {
        "ours": lambda case: conceal(concealer, interleaving, case[1]),
        "telea": lambda case: BASELINES["telea"](*case[2:]),
    }
    ms = side_by_side(work, cases, rounds=3)
    variance = np.concatenate(tensors).var(axis=(0, 1, 2)).mean()
    errors = [np.mean([np.square(run(case) - case[0]).mean() for case in cases]) / variance for run in work.values()]
    sent = interleaving.frame_bytes / tensors[0].size
    return [
        name,
        f"{ms['ours']:.2f}",
        f"{ms['telea']:.1f}",
        f"{ms['telea'] / ms['ours']:.0f}x",
        *(f"{each:.2f}" for each in (*errors, sent)),
    ]


def on_vgg(dataset: Dataset) -> list[str]:
    from edgeship.graphs.frozen import FrozenGraph
    from edgeship.graphs.onnx_export import to_onnx
    from edgeship.runtime.runners.onnx import open_runner
    from edgeship.training.concealer import Codec
    from edgeship.training.concealer_fit import fit_codec
    from edgeship.training.initial_weights import backbone_weights
    from edgeship.training.networks import NETWORKS, vgg
    from edgeship.training.networks.layers import Layers, Weights
    from edgeship.training.networks.ssd import normalise

    layers = Layers(Weights(backbone_weights(NETWORKS["ssd300_vgg16"], "imagenet")))
    block = FrozenGraph.trace(
        lambda image: {"features": vgg.vgg16_features(layers, normalise(image), 1)[4]}, (1, 256, 256, 3)
    )

    def features(split: str, count: int) -> list[np.ndarray]:
        images = (cv2.resize(read_rgb(each.path), (256, 256)) for each in spread(dataset.examples(split), count))
        return [block.run(rgb[None])["features"] for rgb in images]

    training, interleaving = (
        np.concatenate(features("train", 40)),
        Interleaving.of((1, 64, 64, VGG_CHANNELS_SENT), 4, 48),
    )
    codec = Codec.from_features(training, VGG_CHANNELS_SENT, 4)
    fit_codec(codec, training, interleaving, VGG_STEPS, None)
    concealer = open_runner(to_onnx(codec.concealer((64, 64))).SerializeToString(), threads=1)
    return compare("64x64x256, VGG-16", features("test", 8), codec.projection(), concealer, interleaving)


def main(run: Path, vgg: bool = True) -> None:
    cv2.setNumThreads(1)
    with workspace():
        dataset, split = Dataset(run / "dataset"), SplitDetector.load(run / "split", threads=1)
        examples = spread(dataset.examples("test"), 16)
        tensors = [split.features(read_rgb(each.path))[:1] for each in examples]
        interleaving = Interleaving.of(
            (*tensors[0].shape[:3], split.split.channels), split.split.bits, split.split.min_packets
        )
        own = compare(
            "x".join(map(str, split.split.feature_shape)),
            tensors,
            Projection.read(run / "split"),
            split.concealer,
            interleaving,
        )
        header = ["Tensor", "Ours, ms", "Telea, ms", "Ratio", "Our error", "Telea's error", "Bytes / the paper's"]
        show(header, [own, on_vgg(dataset)] if vgg else [own])


if __name__ == "__main__":
    typer.run(main)
