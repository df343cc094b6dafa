"""Imports an SSD from the Object Detection API's TF 2 exporter, without that package.

The convolutions are cut out of its graph. What surrounds them (normalisation, anchors, box scales)
is measured by feeding the graph known values.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from edgeship.errors import EdgeshipError
from edgeship.formats.model import SAVED_MODEL, AnchorLevel, AnchorRule, ModelSpec, Plan, Size
from edgeship.formats.text_proto import Field, fields, read_label_map, value
from edgeship.graphs.frozen import FrozenGraph, load_signature
from edgeship.runtime.anchors import anchors_cxcywh

SCOPE = "StatefulPartitionedCall"
BOXES, LOGITS = f"{SCOPE}/concat", f"{SCOPE}/concat_1"
PREPARED = f"{SCOPE}/map/TensorArrayV2Stack/TensorListStack"
"""The resized and normalised image."""
REQUIRED = {
    ("fixed_shape_resizer", "resize_method"): "BILINEAR",
    ("fixed_shape_resizer", "convert_to_grayscale"): "false",
    ("post_processing", "logit_scale"): "1.0",
    ("ssd", "add_background_class"): "true",
}


def import_export(export: Path, label_map: Path) -> tuple[ModelSpec, FrozenGraph]:
    config = fields(export / "pipeline.config")
    size, scoring = _input_size(config, export), value(config, "post_processing", "score_converter").lower()
    if scoring not in ("sigmoid", "softmax"):
        raise EdgeshipError(
            f"{export} has the score_converter {scoring or 'identity'}. Only sigmoid and softmax import."
        )
    probe = _Probe(export, size)
    classes = _classes(label_map, int(value(config, "ssd", "num_classes", default="0")))
    scale, shift = probe.normalisation()
    network = probe.network()

    def forward(image: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = network.apply(image * scale + shift)
        # With sigmoid scores, the API keeps a background column that it never trains.
        return {"boxes": outputs["boxes"], "scores": outputs["scores"][..., int(scoring == "sigmoid") :]}

    spec = ModelSpec(
        classes=classes,
        network=value(config, "feature_extractor", "type"),
        input_size=size,
        plan=Plan(mode="stretch"),
        anchors=probe.anchor_rule(),
        scoring=scoring,
        nms_iou=float(value(config, "batch_non_max_suppression", "iou_threshold", default="0.6")),
        max_detections=int(value(config, "batch_non_max_suppression", "max_total_detections", default="100")),
    )
    return spec, FrozenGraph.trace(forward, (1, *size, 3))


def _input_size(config: list[Field], export: Path) -> Size:
    if not any(path[:4] == ("model", "ssd", "image_resizer", "fixed_shape_resizer") for path, _, _ in config):
        raise EdgeshipError(f"{export} is not an `ssd` model with a `fixed_shape_resizer`. Only those import.")
    for names, wanted in REQUIRED.items():
        if (found := value(config, *names, default=wanted)) not in (wanted, wanted.removesuffix(".0")):
            raise EdgeshipError(f"{export} has {'.'.join(names)} {found}, but only {wanted} imports.")
    height, width = (int(value(config, "fixed_shape_resizer", side, default="300")) for side in ("height", "width"))
    return height, width


def _classes(label_map: Path, count: int) -> tuple[str, ...]:
    names = read_label_map(label_map)
    if max(names) > count:
        raise EdgeshipError(
            f"{label_map} has the id {max(names)}, but the model has {count} classes. Use its own label map."
        )
    return tuple(names.get(id_, f"unused-{id_}") for id_ in range(1, count + 1))


class _Probe:
    def __init__(self, export: Path, size: Size) -> None:
        self.export, self.size = export, size
        signature = load_signature(export / SAVED_MODEL)
        self.frozen = convert_variables_to_constants_v2(signature, lower_control_flow=False)
        try:
            self.prepared, self.boxes, _ = (
                self.frozen.graph.get_tensor_by_name(f"{name}:0") for name in (PREPARED, BOXES, LOGITS)
            )
            self.decoded = self.frozen.outputs[sorted(signature.structured_outputs).index("raw_detection_boxes")]
        except (KeyError, ValueError):
            raise EdgeshipError(
                f"{export} is not an SSD from exporter_main_v2.py with --input_type image_tensor."
            ) from None

    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        prepare = self.frozen.prune(self.frozen.inputs[0], self.prepared)
        black, white = (prepare(self._image(level)).numpy()[0, 0, 0] for level in (0, 255))
        # One number broadcasts far faster than three.
        scale, shift = (values[0] if np.ptp(values) == 0 else values for values in ((white - black) / 255, black))
        return scale, shift

    def network(self) -> FrozenGraph:
        definition = self.frozen.graph.as_graph_def()
        for node in definition.node:
            node.input[:] = [name for name in node.input if not name.startswith("^")]  # The API's assertions.
        whole = FrozenGraph(definition, self.frozen.inputs[0].op.name, {})
        return whole.between(PREPARED, {"boxes": BOXES, "scores": LOGITS}, "image", (1, *self.size, 3))

    def anchor_rule(self) -> AnchorRule:
        anchors, moved = self._decode(0), self._decode(1)
        scales = (
            1
            / np.r_[
                ((moved[0, :2] - anchors[0, :2]) / anchors[0, 2:])[::-1], np.log(moved[0, 2:] / anchors[0, 2:])[::-1]
            ]
        )
        per_level = self.frozen.prune(self.frozen.inputs[0], list(self.boxes.op.inputs)[:-1])(self._image(0))
        levels = np.split(anchors, np.cumsum([level.shape[1] for level in per_level])[:-1])
        rule = AnchorRule(levels=tuple(map(self._level, levels)), box_scales=scales.round(2).tolist())
        rebuilt = anchors_cxcywh(rule, self.size)
        if rebuilt.shape != anchors.shape or not np.allclose(rebuilt, anchors, atol=0.05):
            raise EdgeshipError(f"The anchors of {self.export} do not lie on regular grids, so it cannot be imported.")
        return rule

    def _image(self, level: int) -> tf.Tensor:
        return tf.constant(level, tf.uint8, (1, *self.size, 3))

    def _decode(self, offset: float) -> np.ndarray:
        """What the export makes of raw boxes that all hold `offset`, as centres and sizes in pixels."""
        image = self.frozen.inputs[0]
        shape = self.frozen.prune(image, self.boxes)(self._image(0)).shape
        yxyx = self.frozen.prune([image, self.boxes], self.decoded)(self._image(0), tf.fill(shape, float(offset)))
        low, high = np.split(yxyx.numpy()[0].astype(float)[:, [1, 0, 3, 2]] * (self.size[::-1] * 2), 2, axis=1)
        return np.hstack([(low + high) / 2, high - low])

    def _level(self, anchors: np.ndarray) -> AnchorLevel:
        first = anchors[0, :2]
        shares_line = np.isclose(anchors[:, :2], first, atol=0.05)
        per_cell = shares_line.all(axis=1).sum()
        cells = shares_line.sum(axis=0)[::-1] // per_cell
        stride = np.where(cells > 1, (anchors[-1, :2] - first) / np.maximum(cells - 1, 1), self.size[::-1])
        return AnchorLevel(
            stride=stride.round(4).tolist(),
            offset=first.round(3).tolist(),
            sizes=anchors[:per_cell, 2:].round(3).tolist(),
        )
