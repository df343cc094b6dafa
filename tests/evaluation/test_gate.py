import json
import shutil

import pytest

from edgeship import EdgeshipError
from edgeship.evaluation.gate import gate
from edgeship.evaluation.report import write_report
from edgeship.evaluation.summary import write_summary
from edgeship.evaluation.verdicts import judge_engine, judge_split
from edgeship.formats.dataset import DatasetInfo
from edgeship.formats.model import ModelSpec
from edgeship.formats.scores import Accuracy, ClassAccuracy, Evaluation, Score, Spread, Verdict
from edgeship.settings import GateSettings, Limits


def accuracy(map50=0.8, map50_95=0.5, rare=(500, 0.8)):
    return Accuracy(
        map50=map50, map50_95=map50_95, classes={"rare": ClassAccuracy(boxes=rare[0], ap50=rare[1], ap50_95=map50_95)}
    )


@pytest.mark.parametrize(
    ("measured", "required", "verdict", "blocks"),
    [
        ({"accuracy": accuracy(map50_95=0.49)}, None, "pass", False),
        ({"accuracy": accuracy(map50_95=0.47)}, None, "fail", True),
        ({"accuracy": accuracy(map50_95=0.47)}, False, "fail", False),
        ({"accuracy": accuracy(map50=0.1)}, None, "fail", True),
        ({"accuracy": accuracy(rare=(500, 0.2))}, None, "fail", True),
        ({"accuracy": accuracy(), "split_map50": 0.5}, None, "fail", True),
        ({"proxy": accuracy()}, None, "unverified-on-target", False),
        ({"proxy": accuracy()}, True, "unverified-on-target", True),
        ({"proxy": accuracy(map50=0.1)}, None, "fail", True),
        ({"accuracy": accuracy(), "milliseconds": 11}, None, "fail", True),
        ({"accuracy": accuracy(), "milliseconds": 9}, None, "pass", False),
        ({"accuracy": accuracy(), "megabytes": 3}, None, "fail", True),
        ({"problem": "It cannot be loaded."}, None, "fail", True),
    ],
)
def test_verdicts(measured, required, verdict, blocks):
    score = Score(
        target="tensorrt-int8", model_digest="", data_digest="", files_digest="", **{"megabytes": 1, **measured}
    )
    judged = judge_engine(score, accuracy(), Limits(required=required, max_milliseconds=10, max_megabytes=2))
    assert (judged.verdict, judged.blocks_release) == (verdict, blocks)


@pytest.mark.parametrize(
    ("boxes", "drop", "limit", "verdict"),
    [(25, 0.04, None, "pass"), (25, 0.06, None, "fail"), (25, 0.04, 0.02, "fail"), (400, 0.025, None, "fail")],
)
def test_a_small_test_split_widens_the_default_limit_but_not_a_given_one(boxes, drop, limit, verdict):
    trained, engine = (accuracy(map50_95=each, rare=(boxes, 0.8)) for each in (0.5, 0.5 - drop))
    score = Score(target="tflite-int8", model_digest="", data_digest="", files_digest="", megabytes=1, accuracy=engine)
    assert judge_engine(score, trained, Limits(max_drop=limit)).verdict == verdict


def test_a_class_with_a_handful_of_boxes_is_not_gated():
    def with_rare(ap):
        classes = {
            "common": ClassAccuracy(boxes=90, ap50=0.8, ap50_95=0.5),
            "rare": ClassAccuracy(boxes=5, ap50=ap, ap50_95=ap),
        }
        return Accuracy(map50=(0.8 + ap) / 2, map50_95=(0.5 + ap) / 2, classes=classes)

    score = Score(
        target="tflite-int8", model_digest="", data_digest="", files_digest="", megabytes=1, accuracy=with_rare(0)
    )
    assert judge_engine(score, with_rare(0.8), Limits()).verdict == "pass"


def test_robustness_is_gated(run):
    sweep = Evaluation.read(run.out / "evaluation").robustness
    assert judge_split(sweep, Limits()).verdict == "pass"
    fragile = sweep.methods["edgeship"].model_copy(update={"bursts": Spread(mean=0.5, lowest=0.4, highest=0.6)})
    (reason,) = judge_split(
        sweep.model_copy(update={"methods": {**sweep.methods, "edgeship": fragile}}), Limits()
    ).reasons
    assert reason.startswith("at 30% loss in bursts")


def test_a_score_of_another_model_is_refused(run, tmp_path):
    scores = shutil.copytree(run.out / "scores", tmp_path / "scores")
    Score.read(scores / "onnx-fp32").model_copy(update={"model_digest": "sha256:0"}).write(scores / "onnx-fp32")
    with pytest.raises(EdgeshipError, match="onnx-fp32 was not measured with"):
        gate(
            run.out / "dataset",
            run.out / "model",
            list(scores.iterdir()),
            run.out / "robustness",
            run.out / "comparison",
            GateSettings(),
            tmp_path / "out",
        )


def test_the_report_opens_alone_with_its_pictures_and_users_text_stays_text(run, tmp_path, browser_page):
    folder, markup = shutil.copytree(run.out / "evaluation", tmp_path / "evaluation"), "<img src=x onerror=alert(1)>"
    judged = Evaluation.read(folder)
    judged = judged.model_copy(
        update={"verdicts": {**judged.verdicts, "onnx-fp32": Verdict(verdict="fail", reasons=[markup])}}
    )
    samples = {"onnx-fp32": run.out / "scores/onnx-fp32/samples.jpg"}
    write_report(
        folder,
        judged,
        DatasetInfo.read(run.out / "dataset"),
        ModelSpec.read(run.out / "model"),
        samples,
        run.out / "robustness/repairs.jpg",
    )
    browser_page.goto(shutil.move(folder / "report.html", tmp_path / "alone.html").as_uri())
    widths = browser_page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (len(widths), min(widths) > 500) == (4, True)
    assert markup in browser_page.inner_text("body")
    assert (
        f"{judged.engines['openvino-int8'].accuracy.map50_95:.3f}"
        in browser_page.locator("tr", has_text="openvino-int8").first.inner_text()
    )


def test_the_summary_never_gives_a_proxys_score_as_the_engines_own(run, tmp_path):
    evaluation = Evaluation.read(run.out / "evaluation")
    engines = {
        "onnx-fp32": (ran := evaluation.engines["onnx-fp32"].model_copy(update={"accuracy": accuracy(map50_95=0.4)})),
        "tensorrt-fp16": ran.model_copy(update={"accuracy": None, "proxy": accuracy(map50_95=0.3)}),
        "tflite-int8": ran.model_copy(update={"accuracy": None, "problem": "It did not load."}),
    }
    write_summary(tmp_path, evaluation.model_copy(update={"engines": engines}))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [summary.get(target) for target in engines] == [{"map50_95": 0.4}, {"proxy_map50_95": 0.3}, None]
