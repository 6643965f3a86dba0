"""One job: reuse the slide's result if it still holds, or else examine the slide.

Nothing here changes the output folder. New files go to the staging folder, and the run that
holds the lock moves them into place.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lobule.cohorts import fingerprint
from lobule.diagnosis import examine
from lobule.diagnosis.result import Result
from lobule.errors import LobuleError, RefusalError, SlideError
from lobule.model import Model
from lobule.progress import Progress
from lobule.report import read_result, result_folder, write_outputs
from lobule.report.outputs import NUCLEI
from lobule.report.stored import write_result
from lobule.runs.messages import Job, Outcome, OutputError, Plan, printable
from lobule.runs.receipt import EARLIER, intact_files, key_of, read_receipt, write_receipt
from lobule.slides import open_slide, slide_files

_STILL_COPYING = (
    "The file changed while it was being read, so it is probably still being copied. "
    "Run the same command again when the copy has finished."
)


def work(job: Job, plan: Plan, model: Model, progress: Progress, write: bool = True) -> Outcome:
    """Whatever is wrong with the slide becomes its result. Raises only OutputError."""
    settings = job.settings(plan)
    stamp = stamp_of(job.slide)
    try:
        outcome = _attempt(job, plan, model, progress, settings, stamp, write)
    except OutputError:
        raise
    except Exception as error:  # noqa: BLE001 - one slide must never stop the others
        outcome = Outcome(job.undiagnosed("failed", _explain(error), settings))
    if stamp_of(job.slide) == stamp:
        return outcome
    if outcome.staged:
        shutil.rmtree(outcome.staged, ignore_errors=True)
    return Outcome(job.undiagnosed("failed", _STILL_COPYING, job.settings(plan)))


def stamp_of(slide: Path) -> list[tuple[int, int]]:
    """Size and time of each file: a fingerprint samples a huge file, and could miss a change."""
    try:
        found = [file.stat() for file in slide_files(slide) if file.exists()]
    except (OSError, ValueError, LobuleError):
        return []
    return [(status.st_size, status.st_mtime_ns) for status in found]


def _attempt(
    job: Job,
    plan: Plan,
    model: Model,
    progress: Progress,
    settings: dict[str, Any],
    stamp: list[tuple[int, int]],
    write: bool,
) -> Outcome:
    if printable(str(job.slide)) != str(job.slide):
        raise SlideError("The file's path is not valid Unicode. Rename the file or its folder.")
    progress("Opening the slide", 0, 1)
    try:
        settings["fingerprint"] = fingerprint(job.slide)
    except (OSError, LobuleError):
        open_slide(job.slide, job.mpp).close()  # which says better what is wrong
        raise
    finally:
        progress("Opening the slide", 1, 1)
    key = key_of(stamp, model.hash, settings)
    if write and (outcome := _reuse(job, plan, settings, key)):
        return outcome

    with open_slide(job.slide, job.mpp) as slide:
        try:
            examination = examine(slide, job.id, model, progress, plan.second_opinion)
        except RefusalError as refusal:
            result = job.undiagnosed("refused", str(refusal), settings)
            return Outcome(result.model_copy(update={"model_hash": model.hash}), key)
        result = _as_run(examination.result, job, settings)
        if not write:
            return Outcome(result)
        progress("Writing the report", 0, 1)
        with _staged(plan, key) as folder:
            write_outputs(folder, slide, model, replace(examination, result=result))
        progress("Writing the report", 1, 1)
    return Outcome(result, key, folder)


def _reuse(job: Job, plan: Plan, settings: dict[str, Any], key: str) -> Outcome | None:
    current = result_folder(plan.out, job.id)
    for folder in (current, current / EARLIER):
        receipt = read_receipt(folder)
        if receipt.made_from != key:
            continue
        intact = intact_files(folder, receipt)
        # `lobule nuclei` may have put its own outlines here since.
        replaced = {NUCLEI} if (folder / NUCLEI).exists() else set()
        if not intact | replaced >= set(receipt.files):
            continue
        stored = read_result(folder)
        result = _as_run(stored, job, settings)
        if folder == current and result == stored:
            return Outcome(result, key, in_place=True)
        if result.diagnosis is None:
            return Outcome(result, key)
        with _staged(plan, key) as copy:
            for name in intact:
                shutil.copyfile(folder / name, copy / name)
            write_result(copy, result)
        return Outcome(result, key, copy)
    return None


def _as_run(result: Result, job: Job, settings: dict[str, Any]) -> Result:
    """The result with this run's settings and paths, as it reads back from its file."""
    source = result.source and result.source.model_copy(update={"path": str(job.slide)})
    update = {"slide": job.id, "source": source, "settings": result.settings | settings}
    return type(result).model_validate_json(result.model_copy(update=update).model_dump_json())


@contextmanager
def _staged(plan: Plan, key: str) -> Iterator[Path]:
    if not plan.staging.is_dir():
        raise OutputError(
            f"A worker cannot see {plan.out}. Choose an output folder that stays in place, on a "
            "file system that every worker has under the same path."
        )
    folder = plan.staging / uuid.uuid4().hex[:12]
    try:
        folder.mkdir()
        yield folder
        write_receipt(folder, key)
    except OSError as error:
        raise OutputError.of(plan.out, error) from error


def _explain(error: Exception) -> str:
    if isinstance(error, LobuleError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The memory ran out. Close other programs, or run again with fewer --workers."
    if isinstance(error, OSError):
        return f"The file cannot be read ({error.strerror or error}). Check it, and run again."
    detail = " ".join(str(error).split())[:300]
    return (
        f"Lobule met an unexpected error ({type(error).__name__}: {detail}). "
        "Export the slide again, or report this with the file."
    )
