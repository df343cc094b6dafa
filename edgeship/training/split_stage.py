"""The split stage: cuts a trained model in two, and fits what goes between the halves."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import Dataset, Example, spread
from edgeship.formats.folders import check_replaceable, whole_folder
from edgeship.formats.images import encode_jpeg, read_rgb
from edgeship.formats.model import ModelSpec
from edgeship.formats.split import CLOUD, CONCEALER, EDGE, SplitSpec
from edgeship.graphs.cuts import Cut, choose_cut
from edgeship.graphs.frozen import load_model
from edgeship.graphs.onnx_export import to_onnx
from edgeship.runtime.framing import framing
from edgeship.runtime.runners import graph_path, open_runner
from edgeship.runtime.samples import sample_inputs
from edgeship.runtime.self_check import write_self_check
from edgeship.settings import SplitSettings
from edgeship.split.packets import Interleaving
from edgeship.terminal import say
from edgeship.training.concealer import Codec, channels_holding
from edgeship.training.concealer_fit import fit_codec

FEATURE_BYTES = 256 << 20
STATISTICS_ROWS = 200_000
VARIANCE_KEPT = 0.88
"""Smooth scenes make small JPEGs, but may still have features that need more channels than those bytes allow."""
USUAL_STEPS, FEWEST_STEPS = 1500, 200
FITTING_MACS = 1e12
"""Caps the default number of steps, each of which runs the cloud half."""


def split(dataset: Path, model: Path, settings: SplitSettings, out: Path) -> None:
    check_replaceable(out)
    examples, (spec, graph) = Dataset(dataset).examples("train"), load_model(model)
    cut = choose_cut(graph, settings.cut)
    edge, cloud = cut.halves(graph)
    steps = settings.steps or int(np.clip(FITTING_MACS / cut.cloud_macs, FEWEST_STEPS, USUAL_STEPS))
    inputs = sample_inputs(examples, spec, min(steps, max(1, FEATURE_BYTES // (2 * math.prod(cut.shape)))))
    features = np.concatenate([edge.run(each)["features"].astype(np.float16) for each in inputs])
    few = np.stack(spread(list(features), math.ceil(STATISTICS_ROWS / math.prod(cut.shape[:2]))))
    channels = _choose_channels(examples, spec, cut, settings, channels_holding(few, VARIANCE_KEPT))
    interleaving = _interleaving(cut, channels, settings)
    kilobytes = interleaving.frame_bytes / 1000
    say(f"Splitting at {cut.name}: {channels} of {cut.shape[2]} channels, {kilobytes:.1f} kB an input.")
    codec = Codec.from_features(few, channels, settings.bits)
    fit_codec(codec, features, interleaving, steps, (cloud, spec))
    concealer = codec.concealer(cut.shape[:2])
    spec, projection = spec.model_copy(update={"target": "onnx-fp32"}), codec.projection()
    sent = SplitSpec(
        cut=cut.name, feature_shape=cut.shape, channels=channels, bits=settings.bits, min_packets=settings.min_packets
    )
    identity = zlib.crc32((spec.model_digest + sent.model_dump_json()).encode() + projection.matrix.tobytes())
    with whole_folder(out, dataset, model) as folder:
        for name, half in {EDGE: edge, CONCEALER: concealer, CLOUD: cloud}.items():
            onnx.save(to_onnx(half), graph_path(folder, name, "onnx"))
        write_self_check(folder, EDGE, spec, open_runner(graph_path(folder, EDGE, "onnx"), "onnx"))
        for record in (spec, projection, sent.model_copy(update={"identity": identity})):
            record.write(folder)


def _interleaving(cut: Cut, channels: int, settings: SplitSettings) -> Interleaving:
    return Interleaving.of((1, *cut.shape[:2], channels), settings.bits, settings.min_packets)


def _choose_channels(
    examples: Sequence[Example], spec: ModelSpec, cut: Cut, settings: SplitSettings, needed: int
) -> int:
    """As many as fit in the bytes of the input as a JPEG, and in half the tensor's at 8 bits; at least `needed`."""
    available = cut.shape[2]
    if settings.channels and settings.channels > available:
        raise EdgeshipError(f"split.channels is {settings.channels}, but the cut {cut.name} has only {available}.")
    if settings.channels:
        return settings.channels
    layouts = {each.path: framing(spec.plan, spec.input_size, each.size) for each in spread(examples, 32)}
    jpeg = np.mean(
        [len(encode_jpeg(layout.scaled(read_rgb(path)))) / len(layout.tiles) for path, layout in layouts.items()]
    )
    budget = min(float(jpeg), math.prod(cut.shape) / 2)
    fitting = [count for count in range(1, available + 1) if _interleaving(cut, count, settings).frame_bytes <= budget]
    return max([*fitting, needed])
