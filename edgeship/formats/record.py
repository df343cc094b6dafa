"""The base of every JSON file that describes a folder."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from edgeship.errors import EdgeshipError, listing


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Record(Frozen):
    FILE: ClassVar[str]
    FOLDER: ClassVar[str]
    """What a folder with this file is, for error messages."""

    format_version: Literal[1] = 1

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / cls.FILE
        if not path.is_file():
            found = f"it has no {cls.FILE}" if folder.exists() else "it does not exist"
            raise EdgeshipError(f"{folder} is not {cls.FOLDER}: {found}.{cls._advice(folder)}")
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            if any(problem["loc"] == ("format_version",) for problem in error.errors()):
                raise EdgeshipError(f"{path} was written by a newer edgeship. Upgrade this one.") from None
            problems = [f"{'.'.join(map(str, problem['loc']))} {problem['msg']}" for problem in error.errors()]
            raise listing(f"{path} is damaged. Copy or make the folder again.", problems) from None

    @classmethod
    def _advice(cls, folder: Path) -> str:
        below = sorted(str(path.parent) for path in folder.glob(f"*/{cls.FILE}"))
        return f" Did you mean {' or '.join(below[:4])}?" if below else ""

    def write(self, folder: Path) -> None:
        (folder / self.FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
