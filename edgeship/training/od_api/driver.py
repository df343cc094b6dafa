"""Trains and exports with `object_detection`. It runs in the user's interpreter, so it imports nothing of edgeship.

Usage: python driver.py JOB.json
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

STEPS_PER_REPORT = 100


def import_api() -> tuple[Any, Any, Any, Any]:
    import tensorflow as tf
    from tensorflow.python.ops import control_flow_ops

    # tf-slim still calls these two, which TensorFlow 2.14 moved.
    vars(control_flow_ops).setdefault("case", tf.compat.v1.case)
    vars(control_flow_ops).setdefault("cond", tf.compat.v1.cond)
    from object_detection import exporter_lib_v2, model_lib_v2
    from object_detection.protos import pipeline_pb2

    return tf, model_lib_v2, exporter_lib_v2, pipeline_pb2


def fill_in(config: Any, job: dict[str, Any]) -> None:
    if config.model.WhichOneof("model") != "ssd" or not config.model.ssd.image_resizer.HasField("fixed_shape_resizer"):
        sys.exit("edgeship takes only `ssd` models with a `fixed_shape_resizer`.")
    config.model.ssd.num_classes = job["classes"]
    del config.eval_input_reader[1:]
    validation = config.eval_input_reader[0] if config.eval_input_reader else config.eval_input_reader.add()
    for reader, split in ((config.train_input_reader, "train"), (validation, "val")):
        reader.label_map_path = str(Path(job["folder"], "label_map.pbtxt"))
        reader.tf_record_input_reader.input_path[:] = [str(Path(job["folder"], f"{split}.tfrecord"))]
    config.train_input_reader.max_number_of_boxes = max(
        config.train_input_reader.max_number_of_boxes, job["most_boxes"]
    )
    config.train_config.num_steps = job["steps"] or config.train_config.num_steps
    if not config.train_config.num_steps:
        sys.exit("The config has no num_steps. Add it, or set train.steps.")
    config.train_config.fine_tune_checkpoint = job["checkpoint"]


def main(job: dict[str, Any]) -> None:
    tf, model_lib, exporter_lib, pipeline_pb2 = import_api()
    from google.protobuf import text_format  # type: ignore[import-untyped]

    folder, config = Path(job["folder"]), pipeline_pb2.TrainEvalPipelineConfig()
    text_format.Merge(job["config"], config)
    fill_in(config, job)
    (folder / "pipeline.config").write_text(text_format.MessageToString(config))
    per_report = min(STEPS_PER_REPORT, config.train_config.num_steps)
    reports = math.ceil(config.train_config.num_steps / per_report)
    print(f"Steps: {reports * per_report}", flush=True)
    tf.get_logger().setLevel("INFO")
    tf.random.set_seed(job["seed"])
    with tf.distribute.MirroredStrategy().scope():
        model_lib.train_loop(
            str(folder / "pipeline.config"),
            str(folder / "checkpoints"),
            num_steps_per_iteration=per_report,
            # It saves only at multiples of this, and the last step must be one.
            checkpoint_every_n=per_report * max(count for count in range(1, 6) if reports % count == 0),
        )
    tf.keras.backend.clear_session()
    exporter_lib.export_inference_graph("image_tensor", config, str(folder / "checkpoints"), str(folder / "export"))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
