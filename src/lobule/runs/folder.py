"""The output folder, which one run at a time changes, and only by renaming."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lobule.cohorts import Case
from lobule.progress import Progress
from lobule.report import result_folder, write_undiagnosed
from lobule.runs.listings import Summary, list_cohort
from lobule.runs.messages import WORKSPACE, Job, Outcome, OutputError, Plan
from lobule.runs.receipt import write_receipt
from lobule.runs.replacing import carry_over, last_diagnosis_in, refuse_clashes


def new_staging(out: Path) -> Path:
    """A name for this run alone, so that a killed run's last writes cannot reach it."""
    return out / WORKSPACE / f"staging-{uuid.uuid4().hex[:12]}"


class OutputFolder:
    def __init__(self, plan: Plan, summary: Summary) -> None:
        self._plan, self._summary = plan, summary

    def take(self, outcome: Outcome) -> None:
        with _writing(self._plan.out):
            if not outcome.in_place:
                self._put_in_place(outcome)
            self._summary.record(outcome.result)

    def _put_in_place(self, outcome: Outcome) -> None:
        result, new = outcome.result, outcome.staged
        folder = result_folder(self._plan.out, result.slide)
        earlier = None if result.diagnosis else last_diagnosis_in(folder)
        if new is None:
            new = self._plan.staging / uuid.uuid4().hex[:12]
            new.mkdir()
            write_undiagnosed(new, result, has_earlier=earlier is not None)
            write_receipt(new, outcome.made_from)
        if not folder.exists():
            new.rename(folder)
            return
        carry_over(folder, new, earlier)
        self._summary.make_way(result)
        replaced = _replaced(self._plan.out) / folder.name
        folder.rename(replaced)
        new.rename(folder)
        _discard(replaced)


@contextmanager
def open_output(
    plan: Plan, cases: Sequence[Case], jobs: Sequence[Job], progress: Progress
) -> Iterator[OutputFolder]:
    """Take the folder for a run, and leave it tidy however the run ends."""
    out = plan.out
    if out.exists() and not out.is_dir():
        raise OutputError(f"{out} is a file. Give a folder for the output.")
    with _locked(out, progress):
        with _writing(out):
            _recover(out)
            refuse_clashes(out, jobs)
            summary = Summary(out, [job.id for job in jobs])
            list_cohort(out, cases, jobs)
            summary.write()
            plan.staging.mkdir()
        try:
            yield OutputFolder(plan, summary)
        except BaseException:
            with suppress(OSError):  # the first error is the one to tell
                _recover(out)
                summary.finish()
            raise
        with _writing(out):
            _recover(out)
            summary.finish()


@contextmanager
def _locked(out: Path, progress: Progress) -> Iterator[None]:
    """The system frees the lock when its holder dies, so a kill leaves nothing to clear."""
    import filelock

    waiting = f"Waiting for another run in {out} to end"
    with _writing(out):
        _replaced(out).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(out / WORKSPACE / "lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            progress(waiting, 0, 1)
            lock.acquire(poll_interval=0.25)
            progress(waiting, 1, 1)
        except NotImplementedError:
            raise OutputError(
                f"The file system of {out} has no locks. Choose an output folder on another."
            ) from None
    try:
        yield
    finally:
        lock.release()


def _recover(out: Path) -> None:
    """Put back a result that was moved aside for one that never came, and clear the litter."""
    for replaced in _replaced(out).iterdir():
        if os.path.lexists(out / replaced.name):
            _discard(replaced)
        else:
            replaced.rename(out / replaced.name)
    for staging in (out / WORKSPACE).glob("staging-*"):
        shutil.rmtree(staging, ignore_errors=True)
    for partial in (out / WORKSPACE).glob("*.csv"):
        partial.unlink(missing_ok=True)


def _discard(replaced: Path) -> None:
    """Renamed first: a half-deleted result must never be put back."""
    shutil.rmtree(replaced.rename(new_staging(replaced.parents[2])), ignore_errors=True)


def _replaced(out: Path) -> Path:
    return out / WORKSPACE / "replaced"


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError.of(out, error) from error
