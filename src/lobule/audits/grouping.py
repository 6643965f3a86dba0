"""The rows of a table, gathered into cases with their reports."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from lobule.cohorts import CohortRow
from lobule.tables import name_key

# Unless the user names a column, a slide's report is the first of these that is filled in.
REPORT_COLUMNS = ("reported", "label", "report", "diagnosis", "B category", "SNOMED", "ICD-O")
_OF_THE_FILE = ("slide", "id", "case", "mpp", "annotations")
_key = lru_cache(1024)(name_key)


@dataclass(frozen=True, slots=True)
class ReportedCase:
    """The slides under one report. A slide that the table puts in no case is its own."""

    name: str
    slides: tuple[str, ...]  # ids
    reports: tuple[str, ...] = ()  # as written; several if the slides' rows differ
    columns: tuple[tuple[str, str], ...] = ()  # the table's other headers, with filled cells
    named: bool = False  # by the table

    @property
    def words(self) -> str:
        return "; ".join(self.reports)


def group_cases(
    rows: Iterable[CohortRow], report_columns: Sequence[str] = ()
) -> list[ReportedCase]:
    """The cases in the order of the table, each under a name of its own."""
    grouped: dict[tuple[bool, str], list[CohortRow]] = {}
    for row in rows:
        key = (True, text_key(row.case)) if row.case else (False, row.id)
        grouped.setdefault(key, []).append(row)
    names = {members[0].case for members in grouped.values()}
    cases = []
    for members in grouped.values():
        first = members[0]
        name = first.case or (f"{first.id} (slide)" if first.id in names else first.id)
        cases.append(_case(name, members, report_columns))
    return cases


def report_cells(row: CohortRow, report_columns: Sequence[str] = ()) -> dict[str, str]:
    """The filled cells that hold a row's report, by header."""
    filled = {_key(header): header for header, cell in row.columns.items() if cell}
    wanted = (_key(row.headers.get(name, name)) for name in report_columns or REPORT_COLUMNS)
    headers = [filled[key] for key in wanted if key in filled]
    return {header: row.columns[header] for header in (headers if report_columns else headers[:1])}


def _case(name: str, rows: list[CohortRow], report_columns: Sequence[str]) -> ReportedCase:
    reports: dict[str, None] = {}  # a set that keeps its order
    cells: dict[str, dict[str, None]] = {}
    for row in rows:
        report = report_cells(row, report_columns)
        if words := "; ".join(report.values()) if row.columns else row.label:
            reports[words] = None
        used = {*report, *map(row.headers.get, _OF_THE_FILE)}
        for header, cell in row.columns.items():
            if cell and header not in used and cell != row.case:  # which stands in for a patient
                cells.setdefault(header, {})[cell] = None
    columns = tuple((header, "; ".join(values)) for header, values in cells.items())
    ids = tuple(row.id for row in rows)
    return ReportedCase(name, ids, tuple(reports), columns, named=bool(rows[0].case))


def text_key(text: str) -> str:
    """What is left of a cell when letter case and extra spaces are ignored."""
    return " ".join(text.casefold().split())


def natural_key(text: str) -> tuple[str, str]:
    """Sorts `A2` before `A10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text.casefold()), text
