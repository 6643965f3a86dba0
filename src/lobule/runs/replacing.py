"""What may be replaced in an output folder, and what must be kept when it is."""

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from lobule.cohorts import fingerprint
from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.report import read_result, result_folder
from lobule.report.outputs import FILES, NUCLEI
from lobule.runs.messages import Job
from lobule.runs.receipt import EARLIER, RECEIPT, intact_files, read_receipt
from lobule.store.formats import NewerFormatError

_MOST_CLASHES_SHOWN = 10


def refuse_clashes(out: Path, jobs: Sequence[Job]) -> None:
    """Before any work: raise if a result would take the place of something else."""
    clashes = [clash for job in jobs if (clash := _clash(result_folder(out, job.id), job))]
    if clashes:
        hidden = len(clashes) - _MOST_CLASHES_SHOWN
        lines = clashes[:_MOST_CLASHES_SHOWN] + [f"And {hidden} more."] * (hidden > 0)
        lines.append("Nothing was changed. Rename the slide, or choose another output folder.")
        raise LobuleError("\n".join(lines))


def _clash(folder: Path, job: Job) -> str | None:
    if not os.path.lexists(folder):
        return None
    not_ours = f"{folder} is in the way of the slide {job.id!r}: it is not a result of Lobule's."
    if folder.is_symlink() or not folder.is_dir():
        return not_ours
    try:
        result = _result_in(folder)
    except NewerFormatError as error:
        return str(error)
    if not (result or (folder / NUCLEI).exists() or read_receipt(folder).files):
        return not_ours if any(folder.iterdir()) else None
    if not (result and result.diagnosis):
        result = _result_in(folder / EARLIER)
    if result and result.source and not _is_same_slide(job.slide, result):
        return (
            f"The id {job.id!r} of {job.slide} already belongs to a different slide in "
            f"{folder.parent}: {result.source.path}."
        )
    return None


def _is_same_slide(slide: Path, result: Result) -> bool:
    """A slide is the same if it was rescanned in its place, or moved unchanged."""
    assert result.source is not None
    if os.path.realpath(result.source.path) == os.path.realpath(slide):
        return True
    try:
        return slide.is_file() and fingerprint(slide) == result.settings.get("fingerprint")
    except (OSError, LobuleError):
        return False


def _result_in(folder: Path) -> Result | None:
    try:
        return read_result(folder)
    except NewerFormatError:
        raise
    except LobuleError:
        return None


def last_diagnosis_in(folder: Path) -> Path | None:
    """The folder, or its `earlier`, whichever holds a diagnosis."""
    for candidate in (folder, folder / EARLIER):
        if (result := _result_in(candidate)) and result.diagnosis:
            return candidate
    return None


def carry_over(old: Path, new: Path, diagnosis_to_keep: Path | None) -> None:
    """Give `new` all that is worth keeping of `old`, which stays whole until it is replaced."""
    for folder in filter(Path.is_dir, (old, old / EARLIER)):
        written = intact_files(folder, read_receipt(folder)) | {RECEIPT}
        for entry in folder.iterdir():
            if entry.name in written:
                if folder == diagnosis_to_keep:
                    (new / EARLIER).mkdir(exist_ok=True)
                    _duplicate(entry, new / EARLIER / entry.name)
            elif entry.name == NUCLEI:  # from `lobule nuclei`, whose other files go with it
                (new / NUCLEI).unlink(missing_ok=True)
                _duplicate(entry, new / NUCLEI)
            elif entry != old / EARLIER or not entry.is_dir():
                _duplicate(entry, _free_place(new, entry.name))


def _free_place(folder: Path, name: str) -> Path:
    """A file of ours that was edited must not pass for the new result's."""
    if name not in (*FILES, EARLIER) and not os.path.lexists(folder / name):
        return folder / name
    places = (folder / f"changed-{number}-{name}" for number in count(1))
    return next(place for place in places if not os.path.lexists(place))


def _duplicate(source: str | Path, target: str | Path) -> None:
    if Path(source).is_symlink():
        shutil.copy2(source, target, follow_symlinks=False)
    elif Path(source).is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=_duplicate)
    else:
        try:
            os.link(source, target)
        except OSError:  # a file system without hard links
            shutil.copy2(source, target)
