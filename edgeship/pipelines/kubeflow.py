"""The stages as a Kubeflow pipeline."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kfp import compiler, dsl
from pydantic_core import to_json

from edgeship.components import stages
from edgeship.formats.folders import check_same_kind, whole_file, whole_folder
from edgeship.ingest.object_store import is_uri
from edgeship.pipelines.kubeflow_nodes import placer
from edgeship.settings import Settings

TARGETS_AT_ONCE = 2
"""Each conversion holds TensorFlow, about 1.5 GB."""
Keep = Callable[[Any, str, Any], list[dsl.PipelineTask]]
"""Given an output, its folder in a run and its target, adds any tasks that copy it there."""
Place = Callable[[dsl.PipelineTask, str], dsl.PipelineTask]
"""Gives a task what it needs on a cluster, by its stage or its target."""


@stages.component
def inspect(
    data: str,
    ingest: str,
    train: str,
    split: str,
    targets: str,
    robustness: str,
    gate: str,
    push: str,
    only_if_changed: bool,
) -> NamedTuple(  # type: ignore[valid-type]
    "Found",
    Output=bool,  # Whether there is work to do. KFP's local runner tests no output by another name.
    settings=str,
    inputs=str,
    ingest=str,
    train=str,
    split=str,
    convert=str,
    evaluate=str,
    robustness=str,
    gate=str,
    release=str,
):
    """Checks the settings, and takes the digests of the data and the code as they are when the run starts."""
    import json

    from edgeship.experiments.shipped import was_shipped
    from edgeship.formats.folders import text_digest
    from edgeship.pipelines.inputs import NOTHING_TO_DO, stage_digests
    from edgeship.settings.loading import settings_of

    sections = {
        "ingest": ingest,
        "train": train,
        "split": split,
        "targets": targets,
        "robustness": robustness,
        "gate": gate,
        "push": push,
    }
    settings = settings_of({name: json.loads(text) for name, text in sections.items()})
    digests, whole = stage_digests(data, settings), settings.model_dump_json(exclude={"kubeflow"})
    inputs = text_digest([whole, *digests.values()])
    cached = ("ingest", "train", "split", "convert", "evaluate", "robustness", "gate", "release")
    if not (due := not (only_if_changed and was_shipped(inputs))):
        print(NOTHING_TO_DO)
    return due, whole, inputs, *(digests[stage] for stage in cached)


@stages.component
def list_targets(targets: list) -> list:
    """Hands a loop its items. Inside a condition, KFP 2.18 miscompiles a loop over a constant list."""
    return targets


def build_pipeline(data: str | None, settings: Settings, place: Place, keep: Keep = lambda *output: []) -> Any:
    """`data` and `settings` become the defaults of the pipeline's parameters. The targets and nodes are fixed."""
    where = data if data is None or is_uri(data) else str(Path(data).absolute())
    given = {name: section.model_dump_json() for name, section in settings if name != "targets"}
    targets = to_json(settings.targets).decode()

    @dsl.pipeline(name="edgeship")
    def pipeline(
        data: str = where or "",
        ingest: str = given["ingest"],
        train: str = given["train"],
        split: str = given["split"],
        robustness: str = given["robustness"],
        gate: str = given["gate"],
        push: str = given["push"],
        only_if_changed: bool = False,
    ) -> None:
        """From labels to proven engines in an OCI registry.

        Args:
            data: An object-store URI, or a path that the tasks can see. Empty for the generated sample.
            ingest: That section of the settings, as JSON.
            train: That section of the settings, as JSON.
            split: That section of the settings, as JSON.
            robustness: That section of the settings, as JSON.
            gate: That section of the settings, as JSON.
            push: That section of the settings, as JSON.
            only_if_changed: Do nothing if the same data, settings and code have been shipped.
        """
        sections = {
            "ingest": ingest,
            "train": train,
            "split": split,
            "robustness": robustness,
            "gate": gate,
            "push": push,
        }
        inspected = inspect(data=data, targets=targets, only_if_changed=only_if_changed, **sections)
        found = place(inspected, "inspect").set_caching_options(False).outputs
        with dsl.If(found["Output"] == True, name="changed"):  # noqa: E712
            _Job(settings, sections, found, place, keep).add_tasks(data)

    return pipeline


class _Job(NamedTuple):
    settings: Settings
    sections: dict[str, Any]
    found: dict[str, Any]
    place: Place
    keep: Keep

    def task(self, stage: str, node: str | None = None, **inputs: Any) -> dsl.PipelineTask:
        """A stage with no digest reads something that no digest covers, and is never cached."""
        if stage in self.sections:
            inputs["settings"] = self.sections[stage]
        if stage in self.found:
            inputs["digest"] = self.found[stage]
        task = self.place(getattr(stages, stage)(**inputs), node or stage)
        return task.set_caching_options(stage in self.found or stage == "gather")

    def add_tasks(self, data: Any) -> None:
        dataset = self.task("ingest", data=data).outputs["dataset"]
        model = self.task("train", dataset=dataset).outputs["model"]
        kept = [*self.keep(dataset, "dataset", ""), *self.keep(model, "model", "")]
        trained = {"dataset": dataset, "model": model}
        halves = self.task("split", **trained).after(*kept).outputs["halves"]
        self.keep(halves, "split", "")
        engines, scores = self.add_targets(dataset, model, halves)
        evaluation = self.task(
            "gate",
            **trained,
            model_score=self.task("evaluate", dataset=dataset, engine=model).outputs["score"],
            scores=scores,
            sweep=self.task("robustness", dataset=dataset, halves=halves).outputs["sweep"],
            # As late as it can be, since the model in service may change meanwhile.
            comparison=self.task("compare", **trained, gate=self.sections["gate"], push=self.sections["push"])
            .after(scores.task)
            .outputs["comparison"],
        ).outputs["evaluation"]
        recorded = self.task(
            "record",
            **trained,
            evaluation=evaluation,
            settings=self.found["settings"],
            job=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
        )
        released = self.task("release", model=model, halves=halves, engines=engines, evaluation=evaluation)
        layout = released.after(recorded, *self.keep(evaluation, "evaluation", "")).outputs["layout"]
        pushed = self.task("push", layout=layout, run=recorded.output, inputs_digest=self.found["inputs"])
        pushed.after(*self.keep(layout, "release", ""))

    def add_targets(self, dataset: Any, model: Any, halves: Any) -> tuple[Any, Any]:
        """One loop per kind of node, since a loop's tasks all ask for the same. Returns all engines and all scores."""
        kinds = defaultdict(list)
        for target, own in self.settings.targets.items():
            node = self.settings.kubeflow.nodes.get(target)
            kinds[repr(node)].append({"target": target, "settings": own.model_dump_json()})
        engines = scores = None
        for targets in kinds.values():
            common = {"node": targets[0]["target"], "dataset": dataset, "halves": halves}
            listed = self.place(list_targets(targets=targets), "gather").output
            with dsl.ParallelFor(listed, parallelism=TARGETS_AT_ONCE) as each:
                engine = self.task("convert", **common, model=model, target=each.target, settings=each.settings).output
                self.keep(engine, "engines", each.target)
                score = self.task("evaluate", **common, engine=engine).outputs["score"]
            engines, scores = self.gather(engine, engines), self.gather(score, scores)
        return engines, scores

    def gather(self, in_loop: Any, earlier: Any) -> Any:
        more = {} if earlier is None else {"earlier": earlier}
        return self.task("gather", folders=dsl.Collected(in_loop), **more).output


def compile_pipeline(data: str | None, settings: Settings, out: Path) -> None:
    check_same_kind(out, re.compile(rb"# PIPELINE DEFINITION|\Z"))
    with whole_file(out) as partial:
        pipeline = build_pipeline(data, settings, placer(settings.kubeflow))
        compiler.Compiler().compile(pipeline, str(scratch := partial.with_suffix(".yaml")))
        scratch.replace(partial)


def compile_components(settings: Settings, out: Path) -> None:
    with whole_folder(out) as folder:
        for component in stages.ALL:
            component.component_spec.implementation.container.image = settings.kubeflow.image or stages.IMAGE
            compiler.Compiler().compile(component, str(folder / f"{component.name}.yaml"))
