"""From what the user names (files, folders and tables) to rows."""

import logging
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.ids import id_clashes, slide_id, with_distinct_ids
from lobule.cohorts.layouts import read_layout
from lobule.cohorts.row import CohortError, CohortRow, some
from lobule.cohorts.table import COLUMNS, is_listing, read_rows
from lobule.outlines.vocabulary import Vocabulary
from lobule.slides import find_slides, one_path_per_slide
from lobule.tables import TABLE_SUFFIXES, TableError, match_columns, read_table

_TABLES = (*TABLE_SUFFIXES, ".xls", ".xlsm", ".ods")  # the reader says what to do with each
_OUTLINES = (".xml", ".geojson", ".json", ".ndpa", ".qpdata", ".annotations")

_log = logging.getLogger("lobule")


def gather_rows(
    inputs: str | Path | Iterable[str | Path],
    mpp: float | None = None,
    out: str | Path | None = None,
) -> list[CohortRow]:
    """A row for each slide of the files, folders and tables, in the order given.

    `mpp` serves the slides that have no scale. Slides that the output folder `out` has already
    seen keep their ids. A missing file still gets its row. Raises LobuleError, before any slide is
    opened, if ids clash or a table is faulty.
    """
    listed: list[CohortRow] = []
    problems: list[str] = []
    named = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    for path in (Path(name).absolute() for name in named):
        rows, faults = _rows_of(path)
        listed += rows
        problems += faults
    if not listed and not problems:
        problems.append(
            f"There are no slides or images in {some(named) or 'the input'}. Check the path."
        )
    rows = with_distinct_ids(_with_scale(_once_each(listed), mpp), _earlier_ids(out))
    if problems := problems + id_clashes(rows):
        raise CohortError(problems)
    return rows


def _rows_of(path: Path) -> tuple[list[CohortRow], list[str]]:
    # Path.is_dir raises for a name that is too long; a Zarr folder is itself a slide.
    if not os.path.isdir(path) or path.suffix.lower() == ".zarr":  # noqa: PTH112
        return read_rows(path, None) if _is_table(path) else ([CohortRow(slide_id(path), path)], [])
    slides, table = find_slides(path), path / "cohort.csv"
    # Results that were written among the slides must not hide the slides added since.
    if not os.path.isfile(table) or (slides and is_listing(table)):  # noqa: PTH113
        return [CohortRow(slide_id(slide), slide) for slide in slides], []
    rows, problems = read_rows(table, None)
    if unlisted := sorted(set(slides) - {row.slide for row in rows}):
        names = some(slide.relative_to(path) for slide in unlisted)
        _log.warning("%s stands for its folder, and does not list %s.", table, names)
    return rows, problems


def _earlier_ids(out: str | Path | None) -> dict[Path, str]:
    if out is None or not is_listing(listing := Path(out, "cohort.csv")):
        return {}
    try:
        table = read_table(listing, expect=COLUMNS)
        return {
            Path(table.text(line, "slide")): table.text(line, "id") for line in range(len(table))
        }
    except TableError:  # the run says what became of a listing that cannot be read
        return {}


def _is_table(path: Path) -> bool:
    """A .txt file may be Excel's tab-separated table, or only a stray note."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in _TABLES
    try:
        return "slide" in match_columns(read_table(path, expect=COLUMNS), ["slide"])
    except (TableError, OSError):
        return False


def _once_each(listed: list[CohortRow]) -> list[CohortRow]:
    """A slide that is named again, or by each of its files, is one row; a table's row wins."""
    tabled = {row.slide for row in listed if row.columns}
    loose = list(dict.fromkeys(row.slide for row in listed if not row.columns))
    if not loose:
        return listed
    stems = {row.id for row in listed if row.slide.suffix.lower() not in _OUTLINES}
    # `folder/*` brings each slide's outlines along, and their names would clash.
    loose = [
        path for path in loose if path.suffix.lower() not in _OUTLINES or path.stem not in stems
    ]
    wanted = set(one_path_per_slide(loose)) - tabled
    rows = []
    for row in listed:
        if row.columns or row.slide in wanted:
            wanted.discard(row.slide)
            rows.append(row)
    return rows


def _with_scale(rows: list[CohortRow], mpp: float | None) -> list[CohortRow]:
    if mpp is not None and not 0 < mpp < math.inf:
        raise CohortError([f"--mpp {mpp} is not a scale. Give microns per pixel, such as 0.25."])
    return (
        rows
        if mpp is None
        else [row if row.mpp else replace(row, mpp=mpp, mpp_is_fallback=True) for row in rows]
    )


def read_cohort(
    path: str | Path, *, labels: Mapping[str, str] | None = None, mpp: float | None = None
) -> list[CohortRow]:
    """The rows of a cohort table or a data set's folder. No slide is opened.

    `labels` maps the cohort's own names to ours. Raises LobuleError.
    """
    rows, problems = read_with_problems(path, labels, mpp)
    if problems:
        raise CohortError(problems)
    return rows


def read_with_problems(
    path: str | Path,
    labels: Mapping[str, str] | None,
    mpp: float | None,
    out: str | Path | None = None,
) -> tuple[list[CohortRow], list[str]]:
    path, vocabulary = Path(path), Vocabulary(labels)
    if not path.is_dir():
        rows, problems = read_rows(path, vocabulary)
    elif (path / "cohort.csv").is_file():
        rows, problems = read_rows(path / "cohort.csv", vocabulary)
    else:
        rows, problems = read_layout(path, vocabulary), []
    rows = with_distinct_ids(_with_scale(rows, mpp), _earlier_ids(out))
    return rows, problems + id_clashes(rows)
