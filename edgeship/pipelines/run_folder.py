"""The folders of one run, and the summary that ends it."""

from dataclasses import dataclass
from pathlib import Path

from edgeship.evaluation.tables import engine_table
from edgeship.formats.folders import check_replaceable, is_output, remove_output
from edgeship.formats.pages import REPORT
from edgeship.formats.scores import OURS, Evaluation
from edgeship.settings import Settings
from edgeship.terminal import say, say_table

LOG = "run.log"
SINGLE = (
    "sample",
    "dataset",
    "model",
    "split",
    "robustness",
    "comparison",
    "evaluation",
    "release",
    "previous-release",
)
PER_TARGET = ("engines", "scores")


@dataclass(frozen=True)
class RunFolder:
    root: Path

    def __truediv__(self, name: str) -> Path:
        return self.root / name

    def check(self) -> None:
        """Before any work is done."""
        for folder in (*(self / name for name in SINGLE), *self._per_target()):
            check_replaceable(folder)

    def clear_results(self) -> None:
        """An earlier model's results must not pass for the new one's. Its release may be the only copy, and is kept."""
        if is_output(self / "release"):
            remove_output(self / "previous-release")
            (self / "release").rename(self / "previous-release")
        for folder in (
            self / "split",
            self / "robustness",
            self / "comparison",
            self / "evaluation",
            *self._per_target(),
        ):
            remove_output(folder)

    def following_the_release(self, settings: Settings) -> Settings:
        """This folder's own release will have been moved aside by the time that it is compared with."""
        if not settings.gate.in_service or Path(settings.gate.in_service).resolve() != (self / "release").resolve():
            return settings
        moved = (
            str(self / "previous-release")
            if is_output(self / "release") or is_output(self / "previous-release")
            else "none"
        )
        return settings.model_copy(update={"gate": settings.gate.model_copy(update={"in_service": moved})})

    def _per_target(self) -> list[Path]:
        return [folder for name in PER_TARGET for folder in (self / name).glob("[!.]*-*[0-9]")]


def summarise(evaluation: Path) -> None:
    judged = Evaluation.read(evaluation)
    sweep = judged.robustness
    at_highest = {name: method.independent[sweep.highest_percent].mean for name, method in sweep.methods.items()}
    others = {"Telea": at_highest.get("telea"), "no recovery": at_highest.get("none")}
    ours = sweep.methods[OURS]
    say("")
    say_table(engine_table(judged))
    # These may be fewer images than the table's, so they need their own score without loss.
    say(
        f"\nSplit at {ours.frame_bytes / 1000:.1f} kB a frame, on {sweep.images} test images: "
        f"mAP50 {ours.independent[0].mean:.3f}."
    )
    say(
        f"With {sweep.highest_percent}% of packets lost: {at_highest[OURS]:.3f}, {judged.verdicts['split'].verdict}."
        + "".join(f" With {name}: {map50:.3f}." for name, map50 in others.items() if map50 is not None)
    )
    if judged.in_service:
        say(f"{judged.in_service}, {judged.verdicts['in-service'].verdict}.")
    say(f"Report{' (on generated data)' if judged.generated_data else ''}: {evaluation / REPORT}")
