"""A DVC project whose stages are edgeship's commands."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from edgeship.errors import EdgeshipError
from edgeship.ingest.files import data_root
from edgeship.ingest.object_store import is_uri
from edgeship.pipelines.params_file import default_params
from edgeship.pipelines.stage_code import PACKAGE, STAGE_CODE
from edgeship.terminal import say

PACKAGE_LINK = Path(".edgeship/package")
IGNORED = {".gitignore": ("/out/", "/.edgeship/", "/mlflow.db*"), ".dvcignore": ("__pycache__",)}


def dvc_yaml(data: str | None, package: str | None = None, root: str | None = None) -> str:
    """With no `package`, the stages depend on the installed one, through a link that the first stage makes."""
    loader = PackageLoader("edgeship.pipelines", ".")
    environment = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True)
    environment.filters["shell"] = shlex.quote
    code = {
        stage: ", ".join(f"{package or PACKAGE_LINK.as_posix()}/{part}" for part in parts)
        for stage, parts in STAGE_CODE.items()
    }
    return environment.get_template("dvc.yaml.jinja").render(
        data=data, root=root, code=code, link=None if package else PACKAGE_LINK.as_posix()
    )


def init_project(folder: Path, data: str | None) -> None:
    if (folder / "dvc.yaml").exists():
        raise EdgeshipError(f"{folder} already has a dvc.yaml. Choose another folder, or move that file.")
    source, root = (data, data) if data is None or is_uri(data) else _local_paths(folder, Path(data))
    if source and "${" in source:
        raise EdgeshipError(f"DVC would read the ${{ in {data} as a variable. Rename that folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".dvc").is_dir():
        _init_dvc(folder)
    for name, patterns in IGNORED.items():
        with (folder / name).open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{pattern}" for pattern in patterns) + "\n")
    if not (folder / "params.yaml").exists():
        (folder / "params.yaml").write_text(default_params(), encoding="utf-8")
    (folder / "dvc.yaml").write_text(dvc_yaml(source, root=root), encoding="utf-8")
    say(f"Made a DVC project in {folder}. Edit params.yaml there if you like, and run `dvc repro`.")


def link_package() -> None:
    PACKAGE_LINK.parent.mkdir(exist_ok=True)
    PACKAGE_LINK.unlink(missing_ok=True)
    PACKAGE_LINK.symlink_to(PACKAGE, target_is_directory=True)


def _local_paths(folder: Path, data: Path) -> tuple[str, str]:
    """What ingest is given, and all that it reads."""
    if folder.resolve().is_relative_to((root := data_root(data)).resolve()):
        raise EdgeshipError(f"{folder} lies inside the data in {root}, so every run would change it. Choose another.")
    return _seen_from(folder, data), _seen_from(folder, root)


def _seen_from(folder: Path, data: Path) -> str:
    """Relative if it was given so, or lies in the project, so that it holds in a clone."""
    portable = not data.is_absolute() or data.resolve().is_relative_to(folder.resolve())
    return Path(os.path.relpath(data.resolve(), folder.resolve()) if portable else data).as_posix()


def _init_dvc(folder: Path) -> None:
    dvc = [sys.executable, "-m", "dvc"]
    top = subprocess.run(["git", "rev-parse", "--show-prefix"], cwd=folder, capture_output=True, text=True)
    ignored = subprocess.run(["git", "check-ignore", "-q", ".dvc"], cwd=folder, capture_output=True).returncode == 0
    own_repository = top.returncode != 0 or ignored
    for command in (
        *([["git", "init", "--quiet"]] if own_repository else []),
        [*dvc, "init", "--quiet", *(["--subdir"] if top.stdout.strip() and not own_repository else [])],
        [*dvc, "config", "core.analytics", "false"],
        [*dvc, "config", "core.check_update", "false"],
    ):
        if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
            raise EdgeshipError(f"Could not set up DVC in {folder}: {done.stderr.strip()}")
