from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from edgeship.formats.dataset import Dataset
from edgeship.metrics.detection import GroundTruth
from tests.manual import README, commands
from tests.scenes import write_scenes
from tests.support import QUICK, edgeship

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@dataclass
class Run:
    home: Path
    out: Path
    terminal: str


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="session")
def dataset(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("ingested") / "dataset"
    edgeship("ingest", scenes, "--out", out)
    return out


@pytest.fixture(scope="session")
def truth(dataset):
    return GroundTruth(Dataset(dataset).examples("test"), Dataset(dataset).classes)


@pytest.fixture(scope="session")
def run(scenes, tmp_path_factory):
    """The README's `edgeship run`, on the scenes, whose folders tests read and never change."""
    home = tmp_path_factory.mktemp("home")
    arguments = commands(README)[0]
    (home / arguments[1]).symlink_to(scenes)
    done = edgeship(*arguments, cwd=home, settings=QUICK)
    return Run(home, home / "out", done.stdout + done.stderr)


@pytest.fixture
def browser_page():
    from playwright.sync_api import sync_playwright

    from tests.support import program

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium")).new_page(
            viewport={"width": 1500, "height": 1100}
        )
