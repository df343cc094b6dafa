"""The tables of the report and of the terminal, as rows of text under a header."""

from edgeship.formats.scores import Evaluation, Offloading, Outcome, Robustness, Score, Spread, Verdict

Table = list[list[str]]
NOTHING = "-"


def engine_table(evaluation: Evaluation) -> Table:
    trained = evaluation.model.accuracy.map50_95 if evaluation.model.accuracy else 0.0

    def row(name: str, score: Score, verdict: Verdict | None) -> list[str]:
        accuracy, cells = score.accuracy, [NOTHING] * 3
        if accuracy:
            change = f"{round(accuracy.map50_95 - trained, 3) + 0.0:+.3f}" if verdict else NOTHING
            cells = [f"{accuracy.map50:.3f}", f"{accuracy.map50_95:.3f}", change]
        proxy = f" (proxy mAP50 {score.proxy.map50:.3f})" if score.proxy else ""
        outcome = verdict.verdict + proxy if verdict else NOTHING
        return [name, *cells, _number(score.milliseconds, ".1f"), f"{score.megabytes:.1f}", outcome]

    return [
        ["engine", "mAP50", "mAP50-95", "change", "ms", "MB", "verdict"],
        row("trained model", evaluation.model, None),
        *(row(target, score, evaluation.verdicts[target]) for target, score in evaluation.engines.items()),
    ]


def class_table(evaluation: Evaluation) -> Table:
    scores = {"trained model": evaluation.model, **evaluation.engines}
    columns = {
        f"{name} (proxy)" if each.proxy else name: found.classes
        for name, each in scores.items()
        if (found := each.accuracy or each.proxy)
    }
    return [
        ["class", "test boxes", *columns],
        *(
            [name, str(trained.boxes), *(f"{own[name].ap50:.3f} / {own[name].ap50_95:.3f}" for own in columns.values())]
            for name, trained in columns["trained model"].items()
        ),
    ]


def tracking_table(evaluation: Evaluation) -> Table:
    """Only the header, unless the test split is labelled video."""
    scores = {"trained model": evaluation.model, **evaluation.engines}
    return [
        ["engine", "HOTA", "MOTA", "IDF1", "mean delay"],
        *(
            [name, *(f"{share:.3f}" for share in (own.hota, own.mota, own.idf1)), _number(own.mean_delay, ".2f")]
            for name, score in scores.items()
            if (own := score.tracking)
        ),
    ]


def split_table(sweep: Robustness) -> Table:
    highest = sweep.highest_percent
    trace = [] if sweep.trace_loss is None else [f"trace ({sweep.trace_loss:.0%})"]
    return [
        [
            "method",
            "kB",
            "edge ms",
            "conceal ms",
            "no loss",
            f"{highest}% lost",
            f"in bursts of {sweep.burst_length:g}",
            *trace,
            "mean gain",
        ],
        *(
            [
                name,
                f"{method.frame_bytes / 1000:.1f}",
                f"{method.edge_ms:.1f}",
                _number(method.conceal_ms, ".1f"),
                *(
                    _spread(each)
                    for each in (method.independent[0], method.independent[highest], method.bursts, method.trace)
                    if each
                ),
                _number(method.mean_gain, "+.3f"),
            ]
            for name, method in sweep.methods.items()
        ),
    ]


def offloading_table(scores: Offloading) -> Table:
    def cell(outcome: Outcome) -> str:
        return f"{outcome.f1:.3f} ({outcome.frame_bytes / 1000:.1f})"

    links = next(iter(scores.policies.values()))
    return [
        ["F1 (kB a frame)", *links],
        *([name, *map(cell, own.values())] for name, own in scores.policies.items()),
        ["full frame", *[cell(scores.full_frame)] * len(links)],
    ]


def _spread(spread: Spread) -> str:
    half_range = (spread.highest - spread.lowest) / 2
    return f"{spread.mean:.3f}" + (f" ±{half_range:.3f}" if half_range else "")


def _number(value: float | None, style: str) -> str:
    return NOTHING if value is None else format(value, style)
