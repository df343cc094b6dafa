import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeship import EdgeshipError
from edgeship.pipelines.params_file import default_params
from edgeship.settings import Settings
from edgeship.settings.loading import load_settings


def load(tmp_path, content, overrides=()):
    (tmp_path / "params.yaml").write_bytes(content)
    return load_settings(tmp_path / "params.yaml", overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_params_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    settings = load(tmp_path, "\r\ntrain:\r\n  learning_rate: 1e-3\r\ngate:\r\n".encode(encoding))
    assert settings == load_settings(None, ["train.learning_rate=0.001"]) != Settings()


def test_the_written_defaults_are_the_defaults(tmp_path):
    assert load(tmp_path, default_params().encode()) == Settings()


def test_an_override_wins_over_the_file_and_keeps_the_rest(tmp_path):
    train = load(tmp_path, b"train: {steps: 5, seed: 3}", ["train.steps=7"]).train
    assert (train.steps, train.seed) == (7, 3)


@pytest.mark.parametrize(
    "text", ["onnx-fp32,tflite-int8", "[onnx-fp32, tflite-int8]", "{onnx-fp32: , tflite-int8: {}}"]
)
def test_targets_may_be_listed_in_several_ways(text):
    assert list(load_settings(None, [f"targets={text}"]).targets) == ["onnx-fp32", "tflite-int8"]


def test_a_targets_own_limit_replaces_only_that_one_also_after_a_trip_through_json():
    gate = load_settings(None, ["gate.min_map50=0.6", "gate.targets.tflite-int8.max_drop=0.3"]).gate
    for each in (gate, type(gate).model_validate_json(gate.model_dump_json())):
        assert (each.limits("tflite-int8").min_map50, each.limits("tflite-int8").max_drop) == (0.6, 0.3)
        assert each.limits("onnx-fp32").max_drop is None


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.step=5", "train.step is not a setting. Did you mean steps?"),
        ("train.steps=-1", "train.steps is -1"),
        ("train.steps", "has no value"),
        ("targets=coreml", "'openvino-int8'"),
        ("train.input_size=[100, 100]", "multiple of 32"),
        ("train.steps=[", "not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(EdgeshipError, match=message.replace("?", r"\?")):
        load_settings(None, [override])


@given(
    st.sampled_from(["targets", "train", "gate.targets", "train.steps", "", "a.b"]),
    st.text("[]{}:,&*!-1a '\n", max_size=12),
)
def test_any_override_gives_settings_or_a_clear_error(key, text):
    try:
        outcome = load_settings(None, [f"{key}={text}"])
    except EdgeshipError as error:
        outcome = str(error)
    assert isinstance(outcome, Settings) or key.split(".")[0] in outcome
