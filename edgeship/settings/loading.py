"""Reads settings from a params file and the command line, and explains what is wrong with them."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from edgeship.errors import EdgeshipError, listing
from edgeship.settings import DEFAULT_TARGETS, Section, Settings

LARGEST_PARAMS_FILE = 1 << 20


def load_settings(params: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Reads a params file, then applies overrides of the form `a.b=value`."""
    tree = _read_params(params) if params else {}
    tree["targets"] = _by_target(tree.get("targets", DEFAULT_TARGETS))
    for override in overrides:
        _apply(tree, override)
    return settings_of(tree)


def settings_of(tree: dict[str, Any]) -> Settings:
    try:
        # A section whose every line is commented out reads as null.
        return Settings.model_validate({key: value for key, value in tree.items() if value is not None})
    except ValidationError as error:
        raise listing("These settings are wrong:", [_explain(problem) for problem in error.errors()]) from None


def _read_params(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_PARAMS_FILE:
        raise EdgeshipError(f"{path} is over 1 MB, so it is not a params file.")
    tree = _parse(path, str(path)) or {}
    if not isinstance(tree, dict):
        raise EdgeshipError(f"{path} must hold sections such as `train:`, but holds a {type(tree).__name__}.")
    return tree


def _parse(source: Path | str, where: str) -> Any:
    try:
        # The same parser as DVC's: YAML 1.2, where 1e-3 is a number and a repeated key is an error.
        return YAML(typ="safe", pure=True).load(source)
    except (YAMLError, RecursionError) as error:
        raise EdgeshipError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None


def _by_target(targets: Any) -> Any:
    """Targets may be one name, a list of names, or names with their settings."""
    if isinstance(targets, str):
        targets = [name.strip() for name in targets.split(",")]
    if isinstance(targets, list | tuple):
        targets = dict.fromkeys(map(str, targets))
    return {name: own or {} for name, own in targets.items()} if isinstance(targets, dict) else targets


def _apply(tree: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise EdgeshipError(f"--set {override} has no value. Write it as KEY=VALUE, such as train.steps=500.")
    *sections, name = key.strip().split(".")
    for section in sections:
        tree[section] = dict(tree[section]) if isinstance(tree.get(section), dict) else {}
        tree = tree[section]
    value = _parse(text, f"--set {override}")
    tree[name] = _by_target(value) if key.strip() == "targets" else value


def _explain(problem: Any) -> str:
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    if problem["type"] != "extra_forbidden":
        advice = "Write a list, such as [288, 512]" if problem["type"] == "tuple_type" else problem["msg"]
        return f"{'.'.join(path)} is {problem['input']!r:.80}: {advice}."
    known = list(_setting_names(Settings))
    elsewhere = [name for name in known if name.rpartition(".")[2] == path[-1]]
    close = elsewhere or difflib.get_close_matches(path[-1], {name.rpartition(".")[2] for name in known}, 1)
    advice = f"Did you mean {' or '.join(close)}?" if close else "See docs/settings.md."
    return f"{'.'.join(path)} is not a setting. {advice}"


def _setting_names(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from _setting_names(kind, f"{prefix}{name}." + "NAME." * (kind is not field.annotation))
