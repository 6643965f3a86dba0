"""The rows of a cohort table."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.ids import slide_id
from lobule.cohorts.row import CohortRow, some
from lobule.outlines.vocabulary import Vocabulary, how_to_map
from lobule.slides import find_slides
from lobule.slides.formats import READABLE
from lobule.tables import Table, TableError, match_columns, name_key, read_table, tell_columns

COLUMNS = ("slide", "id", "label", "case", "patient", "site", "fold", "mpp", "annotations")
_LISTING_HEADER = b"slide,id,label,patient,site,fold,mpp"
_LONGEST_ID_BYTES = 200


def is_listing(path: Path) -> bool:
    """Whether this is the cohort.csv that Lobule writes into an output folder."""
    try:
        with path.open("rb") as file:
            return _LISTING_HEADER in file.read(64) and (path.parent / ".lobule").is_dir()
    except OSError:
        return False


def read_rows(path: Path, vocabulary: Vocabulary | None) -> tuple[list[CohortRow], list[str]]:
    """The rows, and what is wrong with their cells. Raises TableError.

    With no vocabulary, a label that is not a usual one is left blank: diagnosis does not use it.
    """
    table = read_table(path, expect=COLUMNS).without_totals()
    headers = match_columns(table, COLUMNS)
    table.require([headers.get("slide", "slide")])
    if not len(table):
        raise TableError(f"{path} has a header but no rows. Add a row for each slide.")
    if not is_listing(path):
        tell_columns(table, headers)
    problems = table.spreadsheet_errors(headers.values())
    names, folder = vocabulary or Vocabulary(), path.absolute().parent
    folds = _folds(table, headers.get("fold", "fold"))
    rows, lines_by_label = [], defaultdict(list)
    for line in range(len(table)):
        columns = table.filled_record(line)
        cells = {name: columns[header] for name, header in headers.items()}
        if not cells["slide"]:
            where = table.where(line, headers["slide"])
            problems.append(f"{where} is blank. Fill it in, or remove the row.")
            continue
        if len(cells.get("id", "").encode()) > _LONGEST_ID_BYTES:
            problems.append(f"{table.where(line, headers['id'])} is too long to name a folder.")
        if label := cells.get("label", ""):
            lines_by_label[label].append(table.row_numbers[line])
        slide = _slide_in(_path(folder, cells["slide"]))
        row = CohortRow(
            id=cells.get("id") or slide_id(slide),
            slide=slide,
            label=names.label(label),
            case=cells.get("case") or None,
            patient=cells.get("patient") or None,
            site=cells.get("site") or None,
            fold=folds[line],
            mpp=_mpp(table, line, headers["mpp"], problems) if cells.get("mpp") else None,
            annotations=_path(folder, cells["annotations"]) if cells.get("annotations") else None,
            columns=columns,
            headers=headers,
        )
        rows.append(row)
    if vocabulary:
        problems += [
            f"{path}, row {some(lines)}, column {headers['label']!r}: {how_to_map([label])}."
            for label, lines in lines_by_label.items()
            if names.meaning(label) in (None, "exclude")
        ]
    return _with_patients_of_cases(rows), problems


def _with_patients_of_cases(rows: list[CohortRow]) -> list[CohortRow]:
    """The slides of one case are one patient's, whether or not the table names the patient."""
    patients = {row.case: row.patient for row in rows if row.patient}
    return [
        replace(row, patient=patients.get(row.case, row.case))
        if row.case and not row.patient
        else row
        for row in rows
    ]


def _path(folder: Path, cell: str) -> Path:
    # Tables written on Windows travel to other systems, where a backslash is rarely a letter.
    cell = cell.replace("\\", "/")
    return folder / (Path.home() / cell[2:] if cell[:2] == "~/" else cell)


def _slide_in(path: Path) -> Path:
    """A DICOM series may be named by its folder."""
    if path.suffix.lower() in READABLE or not os.path.isdir(path):  # noqa: PTH112 - never raises
        return path
    found = find_slides(path)
    return found[0] if len(found) == 1 else path


def _mpp(table: Table, line: int, header: str, problems: list[str]) -> float | None:
    try:
        mpp = table.number(line, header)
    except TableError as error:
        problems.append(str(error))
        return None
    if mpp is not None and mpp <= 0:
        problems.append(f"{table.where(line, header)}: give µm per pixel, above 0, or nothing.")
        return None
    return mpp


def _folds(table: Table, header: str) -> list[int | None]:
    """Whole numbers are kept; folds with names are numbered after them, in alphabetical order."""
    cells = [table.optional(line, header) for line in range(len(table))]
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
