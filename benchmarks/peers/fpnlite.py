"""Trains the Object Detection API's FPNLite for a given time, in that package's own environment.

Usage: python fpnlite.py JOB.json. It writes checkpoints.json: each checkpoint's time and validation detections.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from google.protobuf import text_format

sys.path.append(str(Path(__file__).parents[2] / "edgeship/training/od_api"))
import driver

CHECKPOINTS, TRIAL_STEPS = 10, 25
tf, model_lib, exporter_lib, pipeline_pb2 = driver.import_api()


def build(config, training):
    from object_detection.builders import model_builder

    model = model_builder.build(config.model, is_training=training)
    model.predict(*model.preprocess(tf.zeros((1, 320, 320, 3))))
    return model


def write_imagenet_checkpoint(config, timm, path):
    """`timm` holds each convolution's kernel and its batch norm, in the order of the layers."""
    backbone = build(config, training=False).feature_extractor.classification_backbone
    layers = [layer for layer in backbone.layers if layer.weights]
    for index, (convolution, norm) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
        kernel, (gamma, beta, mean, variance) = timm[f"kernel{index}"], timm[f"norm{index}"]
        if index == 0:  # The API's inputs lie in -1 to 1; timm's are standardised.
            means, deviations = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None]
            kernel, mean = kernel * 0.5 / deviations, mean - (kernel * (0.5 - means) / deviations).sum(axis=(0, 1, 2))
        convolution.set_weights([kernel.reshape(convolution.weights[0].shape)])
        norm.set_weights([gamma * np.sqrt((variance + norm.epsilon) / (variance + 1e-5)), beta, mean, variance])
    return tf.train.Checkpoint(feature_extractor=backbone).save(path)


def train(config, folder, per_checkpoint, checkpoints):
    """Returns each checkpoint's seconds since the start."""
    steps = per_checkpoint * checkpoints
    schedule = config.train_config.optimizer.momentum_optimizer.learning_rate.cosine_decay_learning_rate
    config.train_config.num_steps, schedule.total_steps, schedule.warmup_steps = steps, steps, steps // 20 + 1
    folder.mkdir()
    (folder / "config").write_text(text_format.MessageToString(config))
    tf.keras.backend.clear_session()
    started = time.time()
    model_lib.train_loop(
        str(folder / "config"),
        str(folder),
        checkpoint_every_n=per_checkpoint,
        num_steps_per_iteration=per_checkpoint,
        checkpoint_max_to_keep=None,
    )
    return [(folder / f"ckpt-{number + 2}.index").stat().st_mtime - started for number in range(checkpoints)]


def main(job):
    folder, config = Path(job["folder"]), text_format.Parse(job["config"], pipeline_pb2.TrainEvalPipelineConfig())
    driver.fill_in(config, job)
    config.train_config.fine_tune_checkpoint = write_imagenet_checkpoint(
        config, np.load(folder / "timm.npz"), str(folder / "imagenet")
    )
    first, second = train(config, folder / "trial", TRIAL_STEPS, 2)
    per_checkpoint = max(
        1, int((job["seconds"] - (2 * first - second)) / CHECKPOINTS / ((second - first) / TRIAL_STEPS))
    )
    times = train(config, folder / "run", per_checkpoint, CHECKPOINTS)

    model, results = build(config, training=False), []

    @tf.function(input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)])
    def detect(rgb):
        image, shapes = model.preprocess(tf.cast(rgb[None], tf.float32))
        found = model.postprocess(model.predict(image, shapes), shapes)
        return tf.concat(
            [
                found["detection_boxes"][0],
                tf.stack([found[f"detection_{each}"][0] for each in ("scores", "classes")], 1),
            ],
            1,
        )

    images = [tf.io.decode_image(Path(path).read_bytes(), 3) for path in job["images"]]
    for number, seconds in enumerate(times):
        tf.train.Checkpoint(model=model).restore(str(folder / f"run/ckpt-{number + 2}")).expect_partial()
        seen = (number + 1) * per_checkpoint * config.train_config.batch_size
        results.append({"seconds": seconds, "images": seen, "rows": [detect(rgb).numpy().tolist() for rgb in images]})
    (folder / "checkpoints.json").write_text(json.dumps(results))
    exporter_lib.export_inference_graph("image_tensor", config, str(folder / "run"), job["export"])


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
