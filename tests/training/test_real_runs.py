import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgeship import Detector, EdgeshipError
from edgeship.formats.dataset import Dataset
from edgeship.formats.model import ModelSpec, TrainingLog
from edgeship.graphs.frozen import load_model
from edgeship.ingest.stage import ingest
from edgeship.metrics.detection import GroundTruth
from edgeship.settings import IngestSettings, TrainSettings
from edgeship.training import initial_weights
from edgeship.training.networks import NETWORKS
from edgeship.training.stage import train
from edgeship.training.stored_weights import download
from tests.scenes import write_scenes
from tests.support import QUICK, edgeship, environment, free_port, wait_until


def score(model, dataset):
    (spec, graph), data = load_model(model), Dataset(dataset)
    return GroundTruth(data.examples("test"), data.classes).score_detector(Detector(spec, graph.run, 0.01))


def test_the_saved_model_is_the_best_on_validation(run):
    log, (spec, graph), data = (
        TrainingLog.read(run.out / "model"),
        load_model(run.out / "model"),
        Dataset(run.out / "dataset"),
    )
    step, best = max(log.curves["val_map50_95"], key=lambda point: point[1])
    saved = GroundTruth(data.examples("val"), data.classes).score_detector(Detector(spec, graph.run, 0.01))
    assert (log.best_step, saved.map50_95) == (step, pytest.approx(best, abs=0.002))


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model_and_no_other_run_takes_its_checkpoint(run, dataset, tmp_path):
    def killed(*settings):
        before = set(tmp_path.rglob("checkpoint"))
        arguments = ["edgeship", "train", dataset, "--out", tmp_path / "model", *(f"--set={each}" for each in settings)]
        with subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True) as process:
            try:
                wait_until(lambda: set(tmp_path.rglob("checkpoint")) - before)
            finally:
                process.kill()
            return process.stdout.read()

    killed(*QUICK)
    assert "Resuming" not in killed(*QUICK, "train.seed=1")
    assert "Resuming at step" in edgeship("train", dataset, "--out", tmp_path / "model", settings=QUICK).stdout
    assert ModelSpec.read(tmp_path / "model").model_digest == ModelSpec.read(run.out / "model").model_digest
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.slow
def test_retraining_starts_from_a_release_with_a_class_added_in_front(run, tmp_path):
    ingest(write_scenes(tmp_path / "data", ("crate", "disc", "square")), IngestSettings(), tmp_path / "dataset")

    def retrained(**settings):
        train(
            tmp_path / "dataset",
            TrainSettings(start_from=str(run.out / "release"), batch_size=8, **settings),
            tmp_path / "model",
        )
        return {name: each.ap50 for name, each in score(tmp_path / "model", tmp_path / "dataset").classes.items()}

    untouched = retrained(steps=1, learning_rate=1e-9)
    assert untouched["crate"] < 0.5 < min(untouched["disc"], untouched["square"])
    assert min(retrained(steps=120).values()) > 0.9


@pytest.mark.slow
def test_two_workers_train_one_model(dataset, tmp_path):
    workers = [f"127.0.0.1:{free_port()}" for _ in range(2)]

    def work(index):
        cluster = json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}})
        settings = ["train.steps=150", "train.batch_size=4"]
        return edgeship(
            "train",
            dataset,
            "--out",
            tmp_path / f"{index}",
            settings=settings,
            env={"TF_CONFIG": cluster, "OMP_NUM_THREADS": "1"},
        ).stdout

    with ThreadPoolExecutor() as pool:
        assert all("on 2 " in output for output in pool.map(work, range(2)))
    assert [path.name for path in tmp_path.iterdir()] == ["0"]
    assert score(tmp_path / "0", dataset).map50 > 0.85


def test_a_loss_that_is_not_a_number_stops_with_a_cause(dataset, tmp_path):
    with pytest.raises(EdgeshipError, match=r"became (nan|inf) at step \d+\. .*Lower train.learning_rate"):
        train(dataset, TrainSettings(steps=20, batch_size=2, learning_rate=1e12), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_failed_download_says_what_to_do(dataset, tmp_path):
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = edgeship("train", dataset, "--out", tmp_path / "model", env=offline, succeeds=False)
    assert "set train.weights to that file" in done.stderr


def test_a_local_weights_file_serves_as_well():
    network = NETWORKS["mobilenet_v2"]
    local, named = (
        initial_weights.backbone_weights(network, str(source)) for source in (download(network.imagenet), "imagenet")
    )
    np.testing.assert_array_equal(local["conv_stem.weight"], named["conv_stem.weight"])
    with pytest.raises(EdgeshipError, match=r"not a \.safetensors file"):
        initial_weights.backbone_weights(network, __file__)
