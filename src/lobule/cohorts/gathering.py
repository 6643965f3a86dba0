"""From what the user names (files, folders and tables) to cases."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.case import Case, CohortError, id_clashes, slide_id
from lobule.cohorts.layouts import read_layout
from lobule.cohorts.table import read_cases
from lobule.outlines.vocabulary import Vocabulary
from lobule.slides import find_slides, one_path_per_slide
from lobule.tables import TABLE_SUFFIXES

_TABLES = (*TABLE_SUFFIXES, ".xls", ".xlsm", ".ods")  # the reader says what to do with each


def gather_cases(inputs: str | Path | Iterable[str | Path], mpp: float | None = None) -> list[Case]:
    """A case for each slide of the files, folders and tables, in the order given.

    `mpp` serves the slides that no table gives a scale. A missing file is still a case, and so
    gets its row. Raises LobuleError, before any slide is opened, if ids clash or a table is faulty.
    """
    listed: list[Case] = []
    problems: list[str] = []
    for given in [inputs] if isinstance(inputs, str | Path) else inputs:
        path = Path(given).absolute()
        if path.is_dir():
            found = [Case(slide_id(slide), slide) for slide in find_slides(path)]
            if not found:
                problems.append(f"{given} holds no slides or images. Check the path.")
            listed += found
        elif path.suffix.lower() in _TABLES and (path.suffix.lower() != ".txt" or path.is_file()):
            cases, faults = read_cases(path, None)
            listed += cases
            problems += faults
        else:
            listed.append(Case(slide_id(path), path))
    cases = _with_scale(_once_each(listed), mpp)
    if problems := problems + id_clashes(cases):
        raise CohortError(problems)
    return cases


def _once_each(listed: list[Case]) -> list[Case]:
    """A slide that is named again, or by each of its files, is one case; a table's row wins."""
    tabled = {case.slide for case in listed if case.columns}
    loose = list(dict.fromkeys(case.slide for case in listed if not case.columns))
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
