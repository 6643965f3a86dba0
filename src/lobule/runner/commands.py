"""Running a command over slides into an output folder, reusing the results that still hold."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

from lobule.cohorts import CohortError, CohortRow
from lobule.cohorts.ids import id_clashes
from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runner import staging
from lobule.runner.command import Job, R, SlideCommand
from lobule.runner.pool import Fault, Pool, RunOptions
from lobule.runner.unchanged import Unchanged
from lobule.store.files import writing
from lobule.store.formats import NewerFormatError
from lobule.store.output import OutputFolder, open_output

__all__ = ["Job", "SlideCommand", "run_command", "run_without_output", "stream_command"]


def run_command(
    command: SlideCommand[R],
    rows: Sequence[CohortRow],
    out: str | Path,
    **options: Unpack[RunOptions],
) -> list[R]:
    """The record of each slide, in the order of the rows. Fails as `stream_command` does."""
    with closing(stream_command(command, rows, out, **options)) as stream:
        records = {record.slide: record for record in stream}
    return [records[row.id] for row in rows]


def stream_command(
    command: SlideCommand[R],
    rows: Sequence[CohortRow],
    out: str | Path,
    **options: Unpack[RunOptions],
) -> Generator[R, None, None]:
    """Yield each slide's record once its files are in `out`.

    A bad slide gets the status `failed` or `refused`. LobuleError is raised only for what stops
    the run: a bad option or model, or an output folder that cannot be used.
    """
    if clashes := id_clashes(rows):
        raise CohortError(clashes)
    rows, out = [row.with_absolute_paths() for row in rows], Path(out).absolute()
    with (
        closing(Pool(len(rows), **options)) as pool,
        open_output(out, command.name, rows, options.get("progress", silent)) as output,
    ):
        _list_results(command, output)
        try:
            with closing(_records(command, rows, output, pool)) as records:
                pool.progress(command.activity, 0, len(rows))
                for done, record in enumerate(records, start=1):
                    pool.progress(command.activity, done, len(rows))
                    yield record
        except BaseException:
            with suppress(LobuleError):  # the first error is the one to tell
                _list_results(command, output)
            raise
        _list_results(command, output)


def run_without_output(command: SlideCommand[R], row: CohortRow, progress: Progress) -> R:
    """One slide's record, made in this process by a command that writes no files."""
    command.prepare()
    row = row.with_absolute_paths()
    outcome = staging.work(staging.Run(command, version("lobule"), None), row, progress)
    if isinstance(outcome.record, Fault):
        job = Job(row, outcome.fingerprint, Path(os.devnull))
        return command.unprocessed(job, outcome.record, has_earlier=False)
    return outcome.record


def _records(
    command: SlideCommand[R], rows: Sequence[CohortRow], output: OutputFolder, pool: Pool
) -> Generator[R, None, None]:
    run = staging.Run(command, version("lobule"), output.staging)
    with closing(Unchanged(run, output, rows)) as unchanged:
        to_read = [row for row in rows if row.id not in unchanged]
        for row in to_read:
            _refuse_newer_record(command, output.folder_of(row.id))
        for row in rows:
            if row.id in unchanged:
                output.keep(row.id)
                yield command.format.read(output.folder_of(row.id) / command.record_file)
        with closing(pool.map(partial(staging.work, run), to_read, command.prepare)) as outcomes:
            for row, found in outcomes:
                outcome = staging.Outcome(found) if isinstance(found, Fault) else found
                record, folder = outcome.record, outcome.folder
                if isinstance(record, Fault):
                    has_earlier = command.name in output.last_good_receipts(row.id)
                    record, folder = staging.stage_fault(run, row, outcome, record, has_earlier)
                if folder is None:
                    output.keep(row.id)
                else:
                    output.replace(row.id, folder)
                unchanged.add(row.id)
                yield record


def _refuse_newer_record(command: SlideCommand[R], folder: Path) -> None:
    try:
        command.format.read(folder / command.record_file)
    except LobuleError as error:
        if isinstance(error, NewerFormatError):
            raise


def _list_results(command: SlideCommand[R], output: OutputFolder) -> None:
    with writing(output.path):
        command.list_results(output)
