import re
import shutil

import numpy as np
import pytest
import typer

from edgeship.cli import app
from edgeship.settings.loading import load_settings
from tests.manual import PAGES, README, blocks, commands
from tests.registry.support import registry
from tests.scenes import scene
from tests.support import ROOT, edgeship

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_readmes_commands_take_labels_to_a_device(run, scenes, tmp_path):
    """The `run` fixture is the first of them, and the slow tests open the UI."""
    shutil.copytree(run.out, tmp_path / "out")
    shutil.copytree(scenes / "test", tmp_path / "images")
    first, *others = commands(README)
    assert first[0] == "run"
    with registry(tmp_path) as server:
        for arguments in (each for each in others if each != ["ui"]):
            local = [each.replace("registry.example.com", server.host) for each in arguments]
            edgeship(*local, *["--plain-http"] * (local != arguments), cwd=tmp_path)
    assert len((tmp_path / "found.jsonl").read_text().splitlines()) == 16
    assert (tmp_path / "engine/model.json").is_file()


def test_the_readme_shows_the_table_that_a_run_prints(run):
    def first_columns(text):
        header, *rows = text[text.index("\nengine ") :].splitlines()[1:7]
        return header.split(), [row.split()[0] for row in rows]

    assert first_columns(README.read_text()) == first_columns(run.terminal)


@pytest.mark.parametrize(("page", "result"), [("engines", "found"), ("split-inference", "found"), ("video", "tracks")])
def test_the_python_examples_find_the_objects(run, page, result, tmp_path, monkeypatch):
    (tmp_path / "out").symlink_to(run.out)
    (tmp_path / "engine").symlink_to(run.out / "engines/onnx-fp32")
    monkeypatch.chdir(tmp_path)
    rgb, boxes = scene(60)
    (example,) = blocks(ROOT / f"docs/{page}.md", "python")
    exec(example, names := {"rgb": rgb, "frames": [rgb] * 8})
    found = getattr(names[result], "boxes", names[result])
    assert np.sort(found.xyxy[:, 0]) == pytest.approx(sorted(box[1] for box in boxes), abs=5)


@each_page
def test_every_command_and_setting_in_the_manual_exists(page, tmp_path):
    for arguments in commands(page):
        command, left = typer.main.get_command(app), list(arguments)
        while hasattr(command, "commands"):
            command = command.commands[left.pop(0)]
        load_settings(None, command.make_context("edgeship", left).params.get("overrides") or ())
    for text in blocks(page, "yaml"):
        (tmp_path / "params.yaml").write_text(text)
        assert load_settings(tmp_path / "params.yaml") != load_settings()


@each_page
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
