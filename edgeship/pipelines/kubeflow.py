"""The stages as a Kubeflow pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kfp import compiler, dsl

from edgeship.components import stages
from edgeship.formats.folders import file_digest, folder_digest, text_digest, whole_file
from edgeship.ingest.files import data_digest
from edgeship.pipelines.stage_code import code_digest
from edgeship.settings import Settings

TARGETS_AT_ONCE = 2
"""Each conversion holds TensorFlow, about 1.5 GB."""
Keep = Callable[[Any, str, Any], list[dsl.PipelineTask]]
"""Given an output, its folder in a run and its target, adds any tasks that copy it there."""


def build_pipeline(data: Path | None, settings: Settings, keep: Keep = lambda *output: []) -> Any:
    """`data` and `settings` become the defaults of the pipeline's parameters."""
    given = arguments(data, settings)

    @dsl.pipeline(name="edgeship", description="From labels to proven engines in an OCI registry.")
    def pipeline(
        data: str = given["data"],
        data_digest: str = given["data_digest"],
        ingest: str = given["ingest"],
        train: str = given["train"],
        train_digest: str = given["train_digest"],
        split: str = given["split"],
        targets: list = given["targets"],
        robustness: str = given["robustness"],
        robustness_digest: str = given["robustness_digest"],
        gate: str = given["gate"],
        push: str = given["push"],
        settings: str = given["settings"],
    ) -> None:
        dataset = stages.ingest(data=data, settings=ingest, digest=data_digest).outputs["dataset"]
        model = stages.train(dataset=dataset, settings=train, digest=train_digest).outputs["model"]
        kept = [*keep(dataset, "dataset", ""), *keep(model, "model", "")]
        halves = (
            stages.split(dataset=dataset, model=model, settings=split, digest=code_digest("split"))
            .after(*kept)
            .outputs["halves"]
        )
        keep(halves, "split", "")
        common = {"dataset": dataset, "halves": halves}
        with dsl.ParallelFor(targets, parallelism=TARGETS_AT_ONCE) as target:
            engine = stages.convert(
                **common, model=model, target=target.target, settings=target.settings, digest=code_digest("convert")
            ).outputs["engine"]
            keep(engine, "engines", target.target)
            score = stages.evaluate(**common, engine=engine, digest=code_digest("evaluate")).outputs["score"]
        evaluation = stages.gate(
            dataset=dataset,
            model=model,
            model_score=stages.evaluate(**common, engine=model, digest=code_digest("evaluate")).outputs["score"],
            scores=dsl.Collected(score),
            sweep=stages.robustness(**common, settings=robustness, digest=robustness_digest).outputs["sweep"],
            settings=gate,
            digest=code_digest("gate"),
        ).outputs["evaluation"]
        recorded = stages.record(dataset=dataset, model=model, evaluation=evaluation, settings=settings)
        released = stages.release(
            model=model,
            halves=halves,
            engines=dsl.Collected(engine),
            evaluation=evaluation,
            digest=code_digest("release"),
        )
        released.after(recorded.set_caching_options(False), *keep(evaluation, "evaluation", ""))
        keep(released.outputs["layout"], "release", "")
        stages.push(layout=released.outputs["layout"], settings=push).set_caching_options(False)

    return pipeline


def arguments(data: Path | None, settings: Settings) -> dict[str, Any]:
    train = settings.train
    return {
        "data": str(data.absolute()) if data else "",
        "data_digest": text_digest([code_digest("ingest"), data_digest(data) if data and data.exists() else ""]),
        "train_digest": _digest(
            "train", train.weights, train.start_from, train.pipeline_config, train.exported_model, train.label_map
        ),
        "robustness_digest": _digest("robustness", settings.robustness.trace),
        "targets": [{"target": target, "settings": own.model_dump_json()} for target, own in settings.targets.items()],
        "settings": settings.model_dump_json(),
        **{name: section.model_dump_json() for name, section in settings if name != "targets"},
    }


def compile_pipeline(data: Path | None, settings: Settings, out: Path) -> None:
    with whole_file(out) as partial:
        compiler.Compiler().compile(build_pipeline(data, settings), str(scratch := partial.with_suffix(".yaml")))
        scratch.replace(partial)


def _digest(stage: str, *named: str | None) -> str:
    """The stage's code, and the files that its settings name."""
    paths = [Path(name) for name in named if name and Path(name).exists()]
    return text_digest(
        [code_digest(stage), *((folder_digest if path.is_dir() else file_digest)(path) for path in paths)]
    )
