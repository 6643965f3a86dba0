"""What passes between a run and the processes that read its slides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.diagnosis.result import Result, Undiagnosed
from lobule.errors import LobuleError
from lobule.labels import Status

WORKSPACE = ".lobule"  # in the output folder: the lock, and all that is unfinished


class OutputError(LobuleError):
    """The output folder cannot take a result, so there is no use in going on."""

    @classmethod
    def of(cls, out: Path, error: OSError) -> "OutputError":
        return cls(
            f"Cannot write to {out}: {error.strerror or error}. Finished results are safe. Make "
            "room or check the folder's permissions, then run the same command to resume."
        )


@dataclass(frozen=True)
class Plan:
    """What is the same for every slide of a run. Its paths are absolute."""

    out: Path
    staging: Path  # where results are made, before they are moved into `out`
    model: Path | None
    second_opinion: bool
    version: str
    timeout: float | None  # seconds without progress; None to go by the slide's size


@dataclass(frozen=True)
class Job:
    """One slide to diagnose."""

    id: str
    slide: Path  # absolute
    mpp: float | None

    def settings(self, plan: Plan) -> dict[str, Any]:
        return {
            "mpp": self.mpp,
            "second_opinion": plan.second_opinion,
            "model": printable(str(plan.model)) if plan.model else None,
            "version": plan.version,
        }

    def undiagnosed(self, status: Status, reason: str, settings: dict[str, Any]) -> Result:
        return Undiagnosed(
            slide=self.id, status=status, reason=printable(reason), settings=settings
        )


@dataclass(frozen=True)
class Outcome:
    """A job's result, and where its files are."""

    result: Result
    made_from: str = ""  # the receipt's key; blank for a failure, which is always tried again
    staged: Path | None = None  # a diagnosis's complete folder
    in_place: bool = False  # the output folder has this very result already


def printable(text: str) -> str:
    """Text that can be stored, even if it names a file whose name is in no known encoding."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
