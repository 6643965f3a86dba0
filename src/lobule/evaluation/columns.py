"""The cohort's other columns: those to break the figures down by, and those of readers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lobule.cohorts import Case, CohortError
from lobule.cohorts.row import some
from lobule.labels import Label
from lobule.outlines.vocabulary import Vocabulary, how_to_map
from lobule.tables import name_key

BLANK = "(blank)"
MOST_GROUPS, MOST_GROUPS_UNASKED = 200, 12
_READER = re.compile(r"reader|pathologist")
_NOT_GROUPS = ("slide", "id", "label", "patient", "patientid", "caseid", "annotations", "mpp")


class Columns(NamedTuple):
    """Each column by its header, as a cell for each case's id."""

    groups: dict[str, dict[str, str]]
    readers: dict[str, dict[str, Label]]  # only the slides that they read


def choose_columns(
    cases: Sequence[Case], by: Sequence[str], readers: Sequence[str], vocabulary: Vocabulary
) -> Columns:
    """The columns that were asked for, and those that plainly serve. Raises CohortError."""
    rows = {case.id: _row(case) for case in cases}
    headers = {name_key(header): header for row in rows.values() for header in row}
    problems = [
        f"The cohort has no column {name!r}. It has {some(headers.values(), 20) or 'none'}."
        for name in (*by, *readers)
        if name_key(name) not in headers
    ]
    columns = Columns({}, {})
    for key, header in headers.items():
        cells = {name: row.get(header, "") for name, row in rows.items()}
        values = set(cells.values())
        known = {value for value in values if vocabulary.label(value)}
        if key in map(name_key, readers) or (_READER.match(key) and known):
            if unknown := sorted(v for v in values - known if v and not vocabulary.meaning(v)):
                problems.append(f"The reader's column {header!r} has the {how_to_map(unknown)}.")
            columns.readers[header] = {
                name: label for name, cell in cells.items() if (label := vocabulary.label(cell))
            }
        groups = _groups(cells)
        count = len(set(groups.values()))
        few = 2 <= count <= min(MOST_GROUPS_UNASKED, len(cases) / 2)
        if key in map(name_key, by):
            if count > MOST_GROUPS:
                problems.append(f"Column {header!r} has over {MOST_GROUPS} values. Group them.")
            columns.groups[header] = groups
        elif few and key not in _NOT_GROUPS and header not in columns.readers:
            columns.groups[header] = groups
    if problems:
        raise CohortError(problems)
    return columns


def _row(case: Case) -> dict[str, str]:
    """A data set's folder has no table, but its cases know these."""
    facts = {"label": case.label, "patient": case.patient, "site": case.site, "fold": case.fold}
    given = set(map(name_key, case.columns))
    return case.columns | {k: str(v) for k, v in facts.items() if v is not None and k not in given}


def _groups(cells: dict[str, str]) -> dict[str, str]:
    """Cells that differ only in case or spacing are one group, spelt as it first was."""
    spellings = {"": BLANK}
    return {
        name: spellings.setdefault(" ".join(cell.casefold().split()), cell)
        for name, cell in cells.items()
    }


def in_natural_order(values: set[str]) -> list[str]:
    """40 comes before 100, and the blank last."""

    def key(value: str) -> tuple[bool, str]:
        padded = re.sub(r"(?<![.,\d])\d+", lambda number: number[0].zfill(12), value.casefold())
        return value == BLANK, padded

    return sorted(values, key=key)
