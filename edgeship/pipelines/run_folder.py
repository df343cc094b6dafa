"""The folders of one run, and the summary that ends it."""

from dataclasses import dataclass
from pathlib import Path

from edgeship.evaluation.tables import engine_table
from edgeship.formats.folders import check_replaceable, is_output, remove_output
from edgeship.formats.scores import OURS, REPORT, Evaluation
from edgeship.terminal import say, say_table

LOG = "run.log"
SINGLE = ("sample", "dataset", "model", "split", "robustness", "evaluation", "release", "previous-release")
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
        """What an earlier model left must not pass for the new one's. Its release may be the only copy, so it is kept."""
        if is_output(self / "release"):
            remove_output(self / "previous-release")
            (self / "release").rename(self / "previous-release")
        for folder in (self / "split", self / "robustness", self / "evaluation", *self._per_target()):
            remove_output(folder)

    def _per_target(self) -> list[Path]:
        return [folder for name in PER_TARGET for folder in (self / name).glob("[!.]*-*[0-9]")]


def summarise(evaluation: Path) -> None:
    judged = Evaluation.read(evaluation)
    sweep, ours = judged.robustness, judged.robustness.methods[OURS]
    say("")
    say_table(engine_table(judged))
    others = (
        f"{name} {sweep.methods[name].independent[sweep.highest_percent].mean:.3f}"
        for name in ("telea", "none")
        if name in sweep.methods
    )
    say(
        f"\nSplit at {sweep.highest_percent}% packet loss, {ours.frame_bytes / 1000:.1f} kB a frame: mAP50 "
        f"{', '.join([f'{ours.independent[sweep.highest_percent].mean:.3f}', *others])}: {judged.verdicts['split'].verdict}"
    )
    say(f"Report{' (on generated data)' if judged.generated_data else ''}: {evaluation / REPORT}")
