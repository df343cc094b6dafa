import grimp
import pytest

from edgeship.pipelines.stage_code import STAGE_CODE

ENTRIES = {
    "sample": "ingest.sample",
    "ingest": "ingest.stage",
    "train": "training.stage",
    "split": "training.split_stage",
    "convert": "conversion.stage",
    "evaluate": "evaluation.engine",
    "robustness": "evaluation.robustness",
    "compare": "evaluation.compare",
    "gate": "evaluation.gate",
    "record": "experiments.record",
    "release": "registry.release",
}
NO_EFFECT_ON_RESULTS = {"errors", "terminal"}


@pytest.mark.parametrize("stage", STAGE_CODE)
def test_a_stage_depends_on_all_the_code_that_it_imports(stage):
    imported = grimp.build_graph("edgeship", cache_dir=None).find_upstream_modules(f"edgeship.{ENTRIES[stage]}")
    paths = {name.removeprefix("edgeship.").replace(".", "/") for name in imported} - NO_EFFECT_ON_RESULTS
    assert {path for path in paths if not f"{path}.py".startswith(STAGE_CODE[stage])} == set()
