"""The curves, as pictures and as the table that `dvc plots` draws."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from edgeship.formats.model import TrainingLog
from edgeship.formats.scores import JPEG, ON_DEVICE, OURS, Offloading, Robustness

STYLES: dict[str, dict] = {
    OURS: {"color": "#0b6e4f", "linewidth": 2.8, "marker": "o", "zorder": 3},
    ON_DEVICE: {"color": "#777777", "linestyle": ":"},
    JPEG: {"color": "#222222", "linestyle": "--", "linewidth": 1},
}


def write_plots(folder: Path, sweep: Robustness, log: TrainingLog) -> None:
    packet_loss_figure(sweep).savefig(folder / "packet_loss.png", dpi=110)
    _training_figure(log).savefig(folder / "training.png", dpi=110)
    percents = sweep.methods[OURS].independent
    rows = ([percent, *(method.independent[percent].mean for method in sweep.methods.values())] for percent in percents)
    with (folder / "packet_loss.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["loss_percent", *sweep.methods], *rows])


def packet_loss_figure(sweep: Robustness) -> Figure:
    figure = Figure((8, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, method in sweep.methods.items():
        means = [each.mean for each in method.independent.values()]
        axes.plot(list(method.independent), means, label=name, **STYLES.get(name, {"marker": "."}))
    axes.set(xlabel="Packets lost, independently (%)", ylabel="Test mAP50")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def offloading_figure(scores: Offloading) -> Figure:
    figure, rates = Figure((8, 4.2), layout="constrained"), list(scores.mbps.values())
    axes, styles = figure.subplots(), {"heat": STYLES[OURS], "local": STYLES[ON_DEVICE]}
    for name, own in scores.policies.items():
        axes.plot(rates, [own[link].f1 for link in scores.mbps], label=name, **styles.get(name, {"marker": "."}))
    axes.axhline(scores.full_frame.f1, label="full frame", **STYLES[JPEG])
    axes.set(xscale="log", xlabel=f"Mbit/s, at {scores.fps:g} frames a second", ylabel="Test F1")
    axes.set_xticks(rates, [f"{rate:.3g}" for rate in rates])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _training_figure(log: TrainingLog) -> Figure:
    figure = Figure((8, 3.2), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2), ("loss", "map"), strict=True):
        for name, curve in log.curves.items():
            if kind in name.lower():
                axes.plot(*zip(*curve, strict=True), label=name, marker="." if kind == "map" else "")
        axes.set(xlabel="Step")
        axes.grid(alpha=0.3)
        axes.legend(frameon=False) if axes.lines else axes.set_visible(False)
    return figure
