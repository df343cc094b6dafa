"""The compare stage: the trained model against the one in service, on the same test images."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.evaluation.engine import load_detector
from edgeship.experiments.publish import CHAMPION, champion
from edgeship.formats.dataset import Dataset, spread
from edgeship.formats.folders import folder_digest, whole_folder
from edgeship.formats.images import read_rgb
from edgeship.formats.model import ModelSpec, engine_folder
from edgeship.formats.scores import BOXES_TO_JUDGE_A_CLASS, Comparison, Rival
from edgeship.metrics.bootstrap import ClassMatches, mean_average_precision, paired_interval
from edgeship.metrics.detection import SCORING_MIN_SCORE, GroundTruth
from edgeship.registry.choice import FASTEST_PRECISIONS, HARDWARE, first_that_runs
from edgeship.registry.fetch import NoSuchRelease, Release, open_release
from edgeship.registry.push import push_reference
from edgeship.registry.remote import Reference
from edgeship.settings import PushSettings
from edgeship.terminal import say

MOST_IMAGES = 1000
MOST_EXACT_FIRST = [
    f"{runtime}-{precision}" for precision in FASTEST_PRECISIONS[::-1] for runtime in reversed(HARDWARE)
]


def compare(dataset: Path, model: Path, in_service: str | None, push: PushSettings, out: Path) -> None:
    """`in_service` is the setting gate.in_service."""
    data, rival, problem = Dataset(dataset), None, None
    try:
        with _engine_in_service(in_service, push) as found:
            if found:
                say(f"Comparing with the model in service, {found[0]}.")
                rival = _measure(data, model, *found)
    except EdgeshipError as error:  # The gate must still get to write its verdict.
        problem = str(error)
    with whole_folder(out, dataset, model) as folder:
        model_digest = ModelSpec.read(model).model_digest
        Comparison(model_digest=model_digest, data_digest=data.info.digest, rival=rival, problem=problem).write(folder)


@contextmanager
def _engine_in_service(setting: str | None, push: PushSettings) -> Iterator[tuple[str, str, Path] | None]:
    """Where it came from, its digest, and a folder that can be run."""
    if setting and Path(setting, ModelSpec.FILE).is_file():
        yield setting, folder_digest(engine_folder(Path(setting))), engine_folder(Path(setting))
        return
    with ExitStack() as stack:
        if (release := _release_in_service(setting, push, stack)) is None:
            yield None
            return
        with release.unpacked(first_that_runs(MOST_EXACT_FIRST, release.parts)) as engine:
            yield str(release.store), release.digest, engine


def _release_in_service(setting: str | None, push: PushSettings, stack: ExitStack) -> Release | None:
    def opened(where: str, plain_http: bool) -> Release:
        return stack.enter_context(open_release(where, plain_http))

    if setting == "none" or (setting is None and push.reference is None):
        return None
    if setting == CHAMPION:
        return opened(*found) if (found := champion()) else None
    if setting:
        # plain_http is meant for the registry that push.reference names, if it names one.
        same_host = not push.reference or setting.removeprefix("oci://").startswith(f"{push_reference(push).host}/")
        return opened(setting, push.plain_http and same_host)
    try:
        return opened(str(push.reference), push.plain_http)
    except NoSuchRelease:  # A new tag, such as v2, follows whatever was pushed to that repository last.
        found = champion()
        return (
            opened(*found)
            if found and Reference.parse(found[0]).repository == push_reference(push).repository
            else None
        )


def _measure(data: Dataset, model: Path, source: str, digest: str, engine: Path) -> Rival:
    truth = GroundTruth(spread(data.examples("test"), MOST_IMAGES), data.classes)
    theirs, everything = ModelSpec.read(engine), np.ones(len(truth.examples), int)
    shared = {
        at: boxes
        for at, (name, boxes) in enumerate(zip(data.classes, truth.boxes, strict=True), 1)
        if boxes and name in theirs.classes
    }
    if not shared:
        raise EdgeshipError(f"It detects {', '.join(theirs.classes):.200}, and the test split has none of those.")
    steady = [at for at, boxes in shared.items() if boxes >= BOXES_TO_JUDGE_A_CLASS]
    categories = steady or list(shared)
    new, old = _matches(truth, model), _matches(truth, engine)
    return Rival(
        source=source,
        digest=digest,
        target=theirs.target,
        classes=tuple(data.classes[at - 1] for at in categories),
        enough_boxes=bool(steady),
        map50_95=mean_average_precision(old, categories, everything),
        new_map50_95=mean_average_precision(new, categories, everything),
        interval=paired_interval(new, old, categories, len(everything)),
    )


def _matches(truth: GroundTruth, folder: Path) -> dict[int, ClassMatches]:
    detector = load_detector(folder, ModelSpec.read(folder)).down_to(SCORING_MIN_SCORE)
    return truth.matches([detector(read_rgb(example.path)) for example in truth.examples], detector.classes)
