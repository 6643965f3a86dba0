"""The rows of a cohort table as cases."""

import re
from collections import defaultdict
from pathlib import Path

from lobule.cohorts.case import Case, slide_id, some
from lobule.outlines.vocabulary import Vocabulary, how_to_map
from lobule.slides import find_slides
from lobule.tables import Table, TableError, name_key, read_table

COLUMNS = ("slide", "label", "patient", "site", "fold", "mpp", "annotations")
# Passing over one of these headers would put a patient on both sides of a split in silence.
_PATIENT_HEADERS = ("patient", "patient id", "patient no", "subject", "subject id", "case id")


def read_cases(path: Path, vocabulary: Vocabulary | None) -> tuple[list[Case], list[str]]:
    """The cases, and what is wrong with their cells.

    With no vocabulary, a label that is not a usual one is left blank: diagnosis does not use it.
    """
    table = read_table(path, expect=COLUMNS)
    table.require(["slide"])
    if not len(table):
        raise TableError(f"{path} has a header but no rows. Add a row for each slide.")
    problems: list[str] = []
    patient = table.find(*_PATIENT_HEADERS) or "patient"
    names, folds = vocabulary or Vocabulary(), _folds(table)
    cases, unknown = [], defaultdict(list)
    for row in range(len(table)):
        slide, label = _path(table, row, "slide"), table.optional(row, "label")
        if label and names.meaning(label) in (None, "exclude"):
            unknown[label].append(table.row_numbers[row])
        if slide is None:
            problems.append(f"{table.where(row, 'slide')} is blank. Fill it in, or remove the row.")
            continue
        slide = _slide_in(slide)
        case = Case(
            id=slide_id(slide),
            slide=slide,
            label=names.label(label or ""),
            patient=table.optional(row, patient),
            site=table.optional(row, "site"),
            fold=folds[row],
            mpp=_mpp(table, row, problems),
            annotations=_path(table, row, "annotations"),
            columns={column: table.optional(row, column) or "" for column in table.columns},
        )
        cases.append(case)
    if vocabulary:
        problems += [
            f"{path}, row {some(rows)}, column 'label': {how_to_map([label])}."
            for label, rows in unknown.items()
        ]
    return cases, problems


def _path(table: Table, row: int, column: str) -> Path | None:
    cell = table.optional(row, column)
    if cell is None:
        return None
    # Tables written on Windows travel to other systems, where a backslash is rarely a letter.
    cell = cell.replace("\\", "/")
    return table.path.absolute().parent / (Path.home() / cell[2:] if cell[:2] == "~/" else cell)


def _slide_in(path: Path) -> Path:
    """A DICOM series may be named by its folder."""
    try:
        found = find_slides(path) if path.is_dir() else []
    except OSError:  # left for the reader, which gives the slide a row with the cause
        return path
    return found[0] if len(found) == 1 else path


def _mpp(table: Table, row: int, problems: list[str]) -> float | None:
    try:
        mpp = table.number(row, "mpp")
    except TableError as error:
        problems.append(str(error))
        return None
    if mpp is not None and mpp <= 0:
        problems.append(f"{table.where(row, 'mpp')}: give microns per pixel, above 0, or nothing.")
        return None
    return mpp


def _folds(table: Table) -> list[int | None]:
    """Whole numbers are kept; folds with names are numbered after them, in alphabetical order."""
    cells = [table.optional(row, "fold") for row in range(len(table))]
    given = set(filter(None, cells))
    numbers = {
        cell: int(whole[1])
        for cell in given
        if (whole := re.fullmatch(r"([+-]?\d{1,9})([.,]0*)?", cell))
    }
    names = sorted({name_key(cell) for cell in given - numbers.keys()})
    named = {name: n for n, name in enumerate(names, max(numbers.values(), default=-1) + 1)}
    numbers |= {cell: named[name_key(cell)] for cell in given - numbers.keys()}
    return [numbers[cell] if cell else None for cell in cells]
