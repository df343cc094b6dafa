"""The Kubeflow pipeline under KFP's local runner, with its results laid out as `edgeship run` leaves them."""

import re
from typing import Any

from kfp import dsl, local
from kfp.dsl import Artifact, Input

from edgeship.components.stages import component
from edgeship.errors import EdgeshipError
from edgeship.formats.folders import is_output
from edgeship.pipelines.inputs import NOTHING_TO_DO, ready_to_run
from edgeship.pipelines.kubeflow import build_pipeline
from edgeship.pipelines.run_folder import LOG, RunFolder, summarise
from edgeship.settings import Settings
from edgeship.terminal import say

TASK_ERROR = re.compile(r"edgeship\.errors\.EdgeshipError: (.*(?:\n +\S.*)*)")


@component
def copy_out(output: Input[Artifact], out: str, folder: str, target: str) -> None:
    """Copies an output from KFP's store to the run's folder."""
    import shutil
    from pathlib import Path

    from edgeship.formats.folders import whole_folder
    from edgeship.pipelines.run_folder import RunFolder

    if folder == "model":
        RunFolder(Path(out)).clear_results()
    with whole_folder(Path(out, folder, target)) as destination:
        shutil.copytree(output.path, destination, dirs_exist_ok=True)


def run_with_kfp(data: str | None, settings: Settings, out: RunFolder, only_if_changed: bool = False) -> None:
    settings = ready_to_run(settings, out)

    def keep(output: Any, folder: str, target: Any) -> list[dsl.PipelineTask]:
        return [
            copy_out(output=output, out=str(out.root.resolve()), folder=folder, target=target).set_caching_options(
                False
            )
        ]

    local.init(local.SubprocessRunner(use_venv=False), str((out / ".kfp").resolve()), enable_caching=True)
    say(f"Running the pipeline in KFP's local runner. Its tasks write to {out / LOG}.")
    try:
        build_pipeline(data, settings, lambda task, name: task, keep)(only_if_changed=only_if_changed)
    except RuntimeError as error:
        causes = TASK_ERROR.findall((out / LOG).read_text(errors="replace"))
        if causes and causes[0].startswith("The gate failed") and is_output(out / "evaluation"):
            summarise(out / "evaluation")
        raise EdgeshipError(causes[0] if causes else f"A task failed. See {out / LOG}.") from error
    if NOTHING_TO_DO in (out / LOG).read_text(errors="replace"):
        say(NOTHING_TO_DO)
    else:
        summarise(out / "evaluation")
