"""The few values that are needed from a pipeline.config or a label map, read without the API's protobufs."""

import re
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format  # type: ignore[import-untyped]

from edgeship.errors import EdgeshipError
from edgeship.formats.text import read_text

Field = tuple[tuple[str, ...], int, str]
"""The path of names down to a value, the number of its top-level message, and the value as text."""


def fields(path: Path) -> list[Field]:
    try:
        return list(_walk(text_format.Tokenizer(read_text(path).splitlines())))
    except (text_format.ParseError, IndexError) as error:
        raise EdgeshipError(f"{path} is not in protobuf's text format: {error}") from None


def value(config: list[Field], *names: str, default: str = "") -> str:
    """The first value whose path ends in `names`."""
    return next((text for path, _, text in config if path[-len(names) :] == names), default)


def read_label_map(path: Path) -> dict[int, str]:
    items: dict[int, dict[str, str]] = {}
    for names, number, text in fields(path):
        if len(names) == 2:
            items.setdefault(number, {})[names[1]] = text
    names_by_id = {
        int(item["id"]): item.get("display_name") or item.get("name", "")
        for item in items.values()
        if re.fullmatch("[0-9]+", item.get("id", ""))
    }
    if not items or len(names_by_id) < len(items) or not all(names_by_id.values()):
        raise EdgeshipError(f"{path} is not a label map: each `item` needs its own `id` and a `name`.")
    return names_by_id


def _walk(tokens: text_format.Tokenizer) -> Iterator[Field]:
    path: list[str] = []
    number = 0
    while path or not tokens.AtEnd():
        if tokens.TryConsume("}"):
            path.pop()
            number += not path
        elif not (tokens.TryConsume(",") or tokens.TryConsume(";")):
            name = tokens.ConsumeIdentifier()
            tokens.TryConsume(":")
            if tokens.TryConsume("{"):
                path.append(name)
            else:
                yield from (((*path, name), number, text) for text in _values(tokens))


def _values(tokens: text_format.Tokenizer) -> Iterator[str]:
    in_list = tokens.TryConsume("[")
    while not (in_list and tokens.TryConsume("]")):
        if tokens.AtEnd():
            raise tokens.ParseError("The file ends where a value should be.")
        if tokens.token[0] in "'\"":
            yield tokens.ConsumeString()
        else:
            yield tokens.token
            tokens.NextToken()
        if not in_list:
            return
        tokens.TryConsume(",")
