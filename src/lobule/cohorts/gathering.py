"""From what the user names (files, folders and tables) to cases."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.case import Case, CohortError, id_clashes, slide_id, some
from lobule.cohorts.layouts import read_layout
from lobule.cohorts.table import COLUMNS, read_cases
from lobule.outlines.vocabulary import Vocabulary
from lobule.slides import find_slides, one_path_per_slide
from lobule.tables import TABLE_SUFFIXES, TableError, read_table

_TABLES = (*TABLE_SUFFIXES, ".xls", ".xlsm", ".ods")  # the reader says what to do with each
_OUTLINES = (".xml", ".geojson", ".json", ".ndpa", ".qpdata")


def gather_cases(inputs: str | Path | Iterable[str | Path], mpp: float | None = None) -> list[Case]:
    """A case for each slide of the files, folders and tables, in the order given.

    `mpp` serves the slides that no table gives a scale. A missing file is still a case, and so
    gets its row. Raises LobuleError, before any slide is opened, if ids clash or a table is faulty.
    """
    listed: list[Case] = []
    problems: list[str] = []
    named = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    for path in (Path(name).absolute() for name in named):
        # Path.is_dir raises for a name that is too long; a Zarr folder is itself a slide.
        if os.path.isdir(path) and path.suffix.lower() != ".zarr":  # noqa: PTH112
            listed += [Case(slide_id(slide), slide) for slide in find_slides(path)]
        elif _is_table(path):
            cases, faults = read_cases(path, None)
            listed += cases
            problems += faults
        else:
            listed.append(Case(slide_id(path), path))
    if not listed and not problems:
        problems.append(
            f"There are no slides or images in {some(named) or 'the input'}. Check the path."
        )
    cases = _with_scale(_once_each(listed), mpp)
    if problems := problems + id_clashes(cases):
        raise CohortError(problems)
    return cases


def _is_table(path: Path) -> bool:
    """A .txt file may be Excel's tab-separated table, or only a stray note."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in _TABLES
    try:
        return "slide" in read_table(path, expect=COLUMNS)
    except (TableError, OSError):
        return False


def _once_each(listed: list[Case]) -> list[Case]:
    """A slide that is named again, or by each of its files, is one case; a table's row wins."""
    tabled = {case.slide for case in listed if case.columns}
    loose = list(dict.fromkeys(case.slide for case in listed if not case.columns))
    stems = {case.id for case in listed if case.slide.suffix.lower() not in _OUTLINES}
    # `folder/*` brings each slide's outlines along, and their names would clash.
    loose = [
        path for path in loose if path.suffix.lower() not in _OUTLINES or path.stem not in stems
    ]
    wanted = set(one_path_per_slide(loose)) - tabled
    cases = []
    for case in listed:
        if case.columns or case.slide in wanted:
            wanted.discard(case.slide)
            cases.append(case)
    return cases


def _with_scale(cases: list[Case], mpp: float | None) -> list[Case]:
    if mpp is not None and not 0 < mpp < math.inf:
        raise CohortError([f"--mpp {mpp} is not a scale. Give microns per pixel, such as 0.25."])
    return [replace(case, mpp=case.mpp or mpp) for case in cases]


def read_cohort(
    path: str | Path, *, labels: Mapping[str, str] | None = None, mpp: float | None = None
) -> list[Case]:
    """The cases of a cohort table or a data set's folder. No slide is opened.

    `labels` maps the cohort's own names to ours. Raises LobuleError.
    """
    cases, problems = read_with_problems(path, labels, mpp)
    if problems:
        raise CohortError(problems)
    return cases


def read_with_problems(
    path: str | Path, labels: Mapping[str, str] | None, mpp: float | None
) -> tuple[list[Case], list[str]]:
    path, vocabulary = Path(path), Vocabulary(labels)
    if not path.is_dir():
        cases, problems = read_cases(path, vocabulary)
    elif (path / "cohort.csv").is_file():
        cases, problems = read_cases(path / "cohort.csv", vocabulary)
    else:
        cases, problems = read_layout(path, vocabulary), []
    return _with_scale(cases, mpp), problems + id_clashes(cases)
