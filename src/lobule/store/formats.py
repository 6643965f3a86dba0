"""Stored formats: each carries a version, and every earlier version still opens."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from lobule.errors import LobuleError
from lobule.labels import Status

Json = dict[str, Any]


class Record(BaseModel):
    """Built once and whole; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class SlideRecord(Record):
    """What a command found on one slide. Unless the status is `ok`, the reason says why."""

    format_version: int = 1
    slide: str
    status: Status
    reason: str = ""


class NewerFormatError(LobuleError):
    """The file is sound, but a later release wrote it."""


def check_version(path: Path, found: int, known: int) -> None:
    """Raise NewerFormatError if a file's format is later than the one that this release knows."""
    if found > known:
        raise NewerFormatError(
            f"A newer Lobule wrote {path}: it has format {found}, and this release reads up to "
            f"{known}. Upgrade Lobule."
        )


Stored = TypeVar("Stored", bound=BaseModel)


def revised(record: Stored, **fields: object) -> Stored:
    """A copy with other values, checked as a new record is; `model_copy` checks nothing."""
    return type(record)(**(dict(record) | fields))


@dataclass(frozen=True)
class Format(Generic[Stored]):
    """A kind of JSON file, whose version is under the key `format_version`."""

    parse: Callable[[Json], Stored]
    remedy: str  # for a damaged file
    migrations: Sequence[Callable[[Json], Json]] = ()  # from 1 to 2, from 2 to 3, and so on

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def read(self, path: Path) -> Stored:
        """The record in today's form; the file stays as it is.

        Raises NewerFormatError, or LobuleError if the file is missing or damaged.
        """
        try:
            stored = json.loads(path.read_bytes())
            check_version(path, stored["format_version"], self.version)
            for migrate in self.migrations[stored["format_version"] - 1 :]:
                stored = migrate(stored) | {"format_version": stored["format_version"] + 1}
            return self.parse(stored)
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise LobuleError(f"{path} is missing or damaged. {self.remedy}") from error

    def write(self, path: Path, record: Stored) -> None:
        """Write in place: `path` is in a folder, or is a file, that is renamed once it is whole."""
        path.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def printable(text: str) -> str:
    """Text that can be stored, even if it names a file whose name is in no known encoding."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
