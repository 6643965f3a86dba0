"""What a command must say of itself to be run over slides.

To add one, subclass `SlideCommand` and hand it to `lobule.runner.commands.run_command`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from lobule.cohorts import CohortRow
from lobule.progress import Progress, silent
from lobule.runner.worker import Fault
from lobule.store.formats import Format, Json, SlideRecord
from lobule.store.output import OutputFolder
from lobule.store.receipts import Cells

R = TypeVar("R", bound=SlideRecord)


@dataclass(frozen=True)
class Job:
    """One slide to process."""

    row: CohortRow
    fingerprint: str  # blank if the file cannot be read
    folder: Path  # empty, for the result's files
    progress: Progress = silent  # silence for too long is taken for a hang


class SlideCommand(ABC, Generic[R]):
    """A function of a slide. Make it a frozen dataclass of small fields: it is often pickled."""

    name: ClassVar[str]
    activity: ClassVar[str]  # for the progress bar
    record_file: ClassVar[str]
    format: Format[R]
    columns: ClassVar[Sequence[str]] = ()  # the record's attributes that summary.csv shows
    listing: ClassVar[str] = ""  # the table that `list_results` writes

    @abstractmethod
    def settings(self, row: CohortRow) -> Json:
        """All that decides the result, besides the slide, its scale and Lobule's version."""

    @abstractmethod
    def process(self, job: Job) -> R:
        """Write the slide's files, and return its record.

        RefusalError makes the slide `refused`, SetupError stops the run, and any other error makes
        the slide `failed`.
        """

    def prepare(self) -> object:
        """Load what every slide needs, into a cache. An error here stops the run."""
        return None

    def unprocessed(self, job: Job, fault: Fault, has_earlier: bool) -> R:
        """The record of a slide that was refused or failed, whose last good result may be kept."""
        fields = {"slide": job.row.id, "status": fault.status, "reason": fault.reason}
        return self.format.parse(fields)

    def refreshed(self, record: R, row: CohortRow) -> R:
        """A record that still holds, with what is only noted in it brought up to date."""
        return record

    def scale(self, record: R) -> float | None:
        """The µm/px at which the slide was read."""
        return None

    def summary(self, record: R) -> Cells:
        """The slide's cells in summary.csv."""
        return {column: getattr(record, column) for column in ("status", *self.columns, "reason")}

    def links(self, row: CohortRow) -> dict[str, str]:
        """The slide's files that also appear elsewhere in the output folder: name, then place."""
        return {}

    def list_results(self, output: OutputFolder) -> None:
        """Write `listing`, when a run ends in any way."""
        return
