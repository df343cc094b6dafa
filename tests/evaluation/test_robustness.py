import pytest

from edgeship.evaluation.robustness import robustness
from edgeship.formats.scores import JPEG, ON_DEVICE, OURS, Evaluation, Robustness
from edgeship.settings import RobustnessSettings


def test_ours_loses_less_than_the_papers_packets_do_in_half_the_bytes(run):
    judged = Evaluation.read(run.out / "evaluation")
    methods = judged.robustness.methods
    assert methods[OURS].bursts.mean > max(methods["telea"].bursts.mean, methods["none"].bursts.mean) + 0.02
    assert methods[ON_DEVICE].independent[0].mean == pytest.approx(judged.model.accuracy.map50, abs=0.001)
    assert methods[JPEG].frame_bytes == methods[OURS].frame_bytes <= methods["telea"].frame_bytes / 2
    gains = [methods["telea"].independent[at].mean - methods["none"].independent[at].mean for at in (10, 30)]
    assert methods["telea"].mean_gain == pytest.approx((10 * gains[0] / 2 + 20 * sum(gains) / 2) / 30)


def test_a_wholly_lost_frame_counts_as_all_misses(run, tmp_path):
    (tmp_path / "trace").write_text("0\n0\n")
    settings = RobustnessSettings(
        baselines=["caltec"], loss_percents=[30], trace=str(tmp_path / "trace"), seeds=1, images=3
    )
    robustness(run.out / "dataset", run.out / "split", settings, tmp_path / "out")
    on_trace = {name: method.trace.mean for name, method in Robustness.read(tmp_path / "out").methods.items()}
    assert on_trace == {OURS: 0, "caltec": 0, JPEG: 0, ON_DEVICE: pytest.approx(1, abs=0.1)}
