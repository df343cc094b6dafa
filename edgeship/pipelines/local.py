"""Every stage in order, in this process."""

import shlex
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.model import TRAINED
from edgeship.ingest.sample import generate_sample
from edgeship.ingest.stage import ingest
from edgeship.pipelines.inputs import ready_to_run
from edgeship.pipelines.run_folder import RunFolder, summarise
from edgeship.settings import Settings
from edgeship.terminal import say


def run_locally(data: Path | str | None, settings: Settings, out: RunFolder) -> None:
    settings = ready_to_run(settings, out)
    dataset, model, halves, evaluation = out / "dataset", out / "model", out / "split", out / "evaluation"
    if data is None:
        generate_sample(data := out / "sample")
    ingest(data, settings.ingest, dataset)

    # TensorFlow takes seconds to import, and faulty labels should be reported at once.
    from edgeship.conversion.stage import convert
    from edgeship.evaluation.compare import compare
    from edgeship.evaluation.engine import evaluate
    from edgeship.evaluation.gate import gate
    from edgeship.evaluation.robustness import robustness
    from edgeship.experiments.publish import publish
    from edgeship.experiments.record import record
    from edgeship.registry.release import release
    from edgeship.training.split_stage import split
    from edgeship.training.stage import train

    if not train(dataset, settings.train, model):
        return
    out.clear_results()
    split(dataset, model, settings.split, halves)
    engines = {target: out / "engines" / target for target in settings.targets}
    for target, own in settings.targets.items():
        convert(dataset, model, halves, target, own, engines[target])
    scores = {out / "scores" / target: folder for target, folder in [(TRAINED, model), *engines.items()]}
    for score, folder in scores.items():
        evaluate(dataset, folder, halves, score)
    robustness(dataset, halves, settings.robustness, out / "robustness")
    compare(dataset, model, settings.gate.in_service, settings.push, out / "comparison")
    gate(dataset, model, list(scores), out / "robustness", out / "comparison", settings.gate, evaluation)
    summarise(evaluation)
    try:
        record(dataset, model, evaluation, settings)
    except EdgeshipError as error:
        later = shlex.join(map(str, ["edgeship", "record", dataset, model, evaluation]))
        say(f"{error}\nThe run goes on unrecorded. When MLflow is back, run: {later}")
    release(model, halves, list(engines.values()), evaluation, out / "release")
    publish(out / "release", settings.push)
