"""The gate's rules."""

import math
from collections.abc import Iterator

from edgeship.formats.scores import BOXES_TO_JUDGE_A_CLASS, OURS, Accuracy, Comparison, Robustness, Score, Verdict
from edgeship.runtime.self_check import TOLERANCES
from edgeship.settings import GateSettings, Limits

USUAL_MAX_DROP, CHANCE_PER_BOX = 0.02, 0.25
COLLAPSED_SHARE, COLLAPSED_POINTS = 0.5, 0.1


def judge_engine(engine: Score, model: Accuracy, limits: Limits) -> Verdict:
    """A proxy's score can fail an engine, but cannot pass it."""
    accuracy = engine.accuracy or engine.proxy
    reasons = tuple(_faults(engine, accuracy, model, limits)) if accuracy else (str(engine.problem),)
    if reasons:
        return Verdict(verdict="fail", reasons=reasons, blocks_release=limits.required is not False)
    if engine.accuracy is None:
        return Verdict(
            verdict="unverified-on-target", reasons=(str(engine.problem),), blocks_release=bool(limits.required)
        )
    return Verdict(verdict="pass")


def _faults(engine: Score, accuracy: Accuracy, model: Accuracy, limits: Limits) -> Iterator[str]:
    if accuracy.map50 < limits.min_map50:
        yield f"mAP50 is {accuracy.map50:.3f}, below gate.min_map50 of {limits.min_map50:g}."
    allowed = max(USUAL_MAX_DROP, _chance_drop(model)) if limits.max_drop is None else limits.max_drop
    if (drop := model.steady_map50_95 - accuracy.steady_map50_95) > allowed:
        yield f"mAP50-95 is {drop:.3f} below the trained model's, and gate.max_drop allows {allowed:.2g}."
    for name, trained in model.classes.items():
        ap50 = accuracy.classes[name].ap50
        collapsed = ap50 < min(COLLAPSED_SHARE * trained.ap50, trained.ap50 - COLLAPSED_POINTS)
        if collapsed and trained.boxes >= BOXES_TO_JUDGE_A_CLASS:
            yield f"the class {name} collapsed, from AP50 {trained.ap50:.3f} to {ap50:.3f}."
    if limits.max_milliseconds and (engine.milliseconds or 0) > limits.max_milliseconds:
        yield f"a frame takes {engine.milliseconds:.1f} ms, and gate.max_milliseconds is {limits.max_milliseconds:g}."
    if limits.max_megabytes and engine.megabytes > limits.max_megabytes:
        yield f"it is {engine.megabytes:.2f} MB, and gate.max_megabytes is {limits.max_megabytes:g}."
    tolerance = TOLERANCES[engine.target.partition("-")[2]]
    if engine.conversion and engine.conversion.output_error > tolerance:
        yield f"its raw outputs are off by {engine.conversion.output_error:.2f}; rounding explains {tolerance:g}."
    split_drop = None if engine.split_map50 is None else model.map50 - engine.split_map50
    for part, lost in (("its edge half", split_drop), ("its input for regions", engine.regions_drop)):
        if lost is not None and lost > limits.max_loss_drop:
            yield f"{part} costs {lost:.3f} mAP50, and gate.max_loss_drop allows {limits.max_loss_drop:g}."


def _chance_drop(model: Accuracy) -> float:
    """Rounding nudges each box across an IoU threshold or not, and over few boxes that does not even out."""
    boxes = [each.boxes for each in model.steady_classes]
    return CHANCE_PER_BOX * math.sqrt(sum(1 / count for count in boxes)) / len(boxes)


def judge_change(comparison: Comparison, settings: GateSettings) -> Verdict:
    """The bootstrap knows the luck of the images but not that of the seed, so the loss must also be large enough."""
    if (rival := comparison.rival) is None:
        reason = f"it cannot be scored. {comparison.problem} To release without comparing, set gate.in_service=none."
    elif rival.enough_boxes and rival.interval[1] < 0 and -rival.change > settings.max_regression:
        reason = f"{rival}, and gate.max_regression allows {settings.max_regression:g}."
    else:
        return Verdict(verdict="pass")
    return Verdict(verdict="fail", reasons=(reason,), blocks_release=True)


def judge_split(sweep: Robustness, limits: Limits) -> Verdict:
    ours, loss = sweep.methods[OURS], f"{sweep.highest_percent}% loss"
    channels = {
        f"at {loss}": ours.independent[sweep.highest_percent],
        f"at {loss} in bursts": ours.bursts,
        "on the trace": ours.trace,
    }
    reasons = tuple(
        f"{channel} it loses {drop:.3f} mAP50, and gate.max_loss_drop allows {limits.max_loss_drop:g}."
        for channel, spread in channels.items()
        if spread and (drop := sweep.unsplit_map50 - spread.mean) > limits.max_loss_drop
    )
    return Verdict(verdict="fail" if reasons else "pass", reasons=reasons, blocks_release=bool(reasons))
