"""One slide's turn: reuse its result if that still holds, or else process it.

Nothing here changes the output folder. New files go to its staging folder, and the run that holds
the lock moves them into place.
"""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from lobule.cohorts import CohortRow, fingerprint, folder_name
from lobule.errors import LobuleError, OutputError, SlideError
from lobule.progress import Progress
from lobule.runner.command import Job, R, SlideCommand
from lobule.runner.worker import Fault, attempt
from lobule.slides import slide_stamp
from lobule.store.files import duplicate, writing
from lobule.store.formats import printable
from lobule.store.keeping import EARLIER
from lobule.store.receipts import (
    Receipt,
    checksum,
    is_intact,
    owned_files,
    read_receipts,
    write_receipt,
)

_STILL_COPYING = Fault(
    "failed",
    "The file changed while it was being read, so it is probably still being copied. "
    "Run the same command again when the copy has finished.",
)


@dataclass(frozen=True)
class Run(Generic[R]):
    command: SlideCommand[R]
    version: str  # Lobule's
    staging: Path | None  # OUT/.lobule/staging-*; None to keep nothing

    def key(self, row: CohortRow, *facts: object) -> str:
        """A hash of the settings that decide a slide's result, and of further facts."""
        scale = row.mpp and (float(row.mpp), row.mpp_is_fallback)
        settings = [self.version, self.command.format.version, scale, self.command.settings(row)]
        return hashlib.sha256(json.dumps([settings, facts], sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome(Generic[R]):
    record: R | Fault
    folder: Path | None = None  # complete, with its receipt; None if the result in place holds
    fingerprint: str = ""
    made_from: str = ""


def work(run: Run[R], row: CohortRow, progress: Progress) -> Outcome[R]:
    """Whatever is wrong with the slide becomes its outcome. Raises only SetupError."""
    stamp = _sizes_and_times(row)
    found = attempt(_fingerprint_of, row, progress)
    if isinstance(found, Fault):
        outcome: Outcome[R] = Outcome(found)
    else:
        made_from = run.key(row, found, stamp)
        outcome = _reuse(run, row, found, made_from) or _process(
            run, Job(row, found, _new_folder(run), progress), made_from
        )
    return outcome if _sizes_and_times(row) == stamp else Outcome(_STILL_COPYING)


def stage_fault(
    run: Run[R], row: CohortRow, outcome: Outcome[R], fault: Fault, has_earlier: bool
) -> tuple[R, Path]:
    """The record of a slide that was refused or failed, and its complete folder."""
    job = Job(row, outcome.fingerprint, _new_folder(run))
    with writing(job.folder):
        fault = Fault(fault.status, printable(fault.reason))
        record = run.command.unprocessed(job, fault, has_earlier)
    _seal(run, job, record, outcome.made_from)
    return record, job.folder


def _sizes_and_times(row: CohortRow) -> list[tuple[int, int]]:
    """A fingerprint samples a huge file, and could miss a change."""
    return [(status.st_size, status.st_mtime_ns) for status in slide_stamp(row.slide)]


def _fingerprint_of(row: CohortRow, progress: Progress) -> str:
    if printable(str(row.slide)) != str(row.slide):
        raise SlideError("The file's path is not valid Unicode. Rename the file or its folder.")
    progress("Opening the slide", 0, 1)
    try:
        return fingerprint(row.slide)
    except (OSError, LobuleError):
        row.open().close()  # which says better what is wrong
        raise
    finally:
        progress("Opening the slide", 1, 1)


def _process(run: Run[R], job: Job, made_from: str) -> Outcome[R]:
    record = attempt(run.command.process, job)
    if run.staging and not isinstance(record, Fault):
        _seal(run, job, record, made_from)
    return Outcome(record, job.folder, job.fingerprint, made_from)


def _reuse(run: Run[R], row: CohortRow, found: str, made_from: str) -> Outcome[R] | None:
    if run.staging is None:
        return None
    command, current = run.command, run.staging.parents[1] / folder_name(row.id)
    for folder in (current, current / EARLIER):
        receipts = read_receipts(folder)
        receipt = receipts.get(command.name)
        if receipt is None or receipt.made_from != made_from:
            continue
        owned = owned_files(folder, command.name, receipts) & receipt.files.keys()
        if not all((folder / name).is_file() for name in receipt.files):
            continue
        if not all(is_intact(folder / name, receipt.files[name]) for name in owned):
            continue
        stored = command.format.read(folder / command.record_file)
        if stored.slide != row.id:  # the user's copy of another slide's folder
            continue
        record = command.refreshed(stored, row)
        if (folder, record, receipt.path) == (current, stored, str(row.slide)):
            return Outcome(record)
        job = Job(row, found, _new_folder(run))
        with writing(job.folder):
            for name in owned - {command.record_file}:
                duplicate(folder / name, job.folder / name)
        _seal(run, job, record, made_from)
        return Outcome(record, job.folder)
    return None


def _new_folder(run: Run[R]) -> Path:
    if run.staging is None:
        return Path(os.devnull)
    if not run.staging.is_dir():
        raise OutputError(
            f"A worker cannot see {run.staging.parents[1]}. Choose an output folder that stays in "
            "place, on a file system that every worker has under the same path."
        )
    folder = run.staging / uuid.uuid4().hex[:12]
    with writing(folder):
        folder.mkdir()
    return folder


def _seal(run: Run[R], job: Job, record: R, made_from: str) -> None:
    """Add the record, and the receipt that vouches for the folder's files."""
    command = run.command
    with writing(job.folder):
        command.format.write(job.folder / command.record_file, record)
        files = {file.name: checksum(file) for file in sorted(job.folder.iterdir())}
        receipt = Receipt(
            slide=job.row.id,
            path=printable(str(job.row.slide)),
            fingerprint=job.fingerprint,
            mpp=command.scale(record),
            made_from="" if record.status == "failed" else made_from,
            summary=command.summary(record),
            listing=command.listing,
            files=files,
            links={name: place for name, place in command.links(job.row).items() if name in files},
        )
        write_receipt(job.folder, command.name, receipt)
