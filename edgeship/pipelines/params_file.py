"""params.yaml with every setting at its default, each under its explanation."""

import json
import textwrap
from collections.abc import Iterator

from edgeship.settings import Section, Settings, TargetSettings


def default_params() -> str:
    settings = Settings()
    sections = []
    for name, section in settings:
        lines = _targets(settings) if name == "targets" else _fields(section)
        sections.append(f"{name}:\n" + textwrap.indent("\n".join(lines), "  "))
    return (
        "# edgeship's settings. `null` means unset, which for most means that it follows the data.\n\n"
        + "\n\n".join(sections)
        + "\n"
    )


def _fields(section: Section) -> Iterator[str]:
    for name, value in section.model_dump(mode="json").items():
        yield from textwrap.wrap(
            str(type(section).model_fields[name].description), 116, initial_indent="# ", subsequent_indent="# "
        )
        yield f"{name}: {json.dumps(value)}"


def _targets(settings: Settings) -> Iterator[str]:
    yield "# onnx-fp32, or openvino, tflite or tensorrt with -fp32, -fp16 or -int8."
    yield from (f"# {name}: {field.description}" for name, field in TargetSettings.model_fields.items())
    for target, own in settings.targets.items():
        applies = target.endswith("int8")
        yield f"{target}:" if applies else f"{target}: {{}}"
        yield from (f"  {name}: {value}" for name, value in own if applies)
