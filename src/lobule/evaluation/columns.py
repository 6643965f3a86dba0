"""The cohort's other columns: those to break the figures down by, and those of readers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lobule.cohorts import CohortError, CohortRow
from lobule.cohorts.row import some
from lobule.labels import Label
from lobule.outlines.vocabulary import Vocabulary, how_to_map
from lobule.tables import name_key

BLANK = "(blank)"
MOST_GROUPS, MOST_GROUPS_UNASKED = 200, 12
# As the viewer exports them: reader_NAME has the blind answer, and final_NAME the latest.
_READER = re.compile(r"reader|pathologist")
_FINAL, _WAS_BLIND = "final", "wasblind"
_UNDECIDED = {"b3": "B3", "morework": "more work"}
_NOT_GROUPS = ("slide", "id", "label", "patient", "patientid", "caseid", "annotations", "mpp")

Cells = dict[str, str]  # a column: its cell for each slide's id


class Reader(NamedTuple):
    """Each by slide id, with only the slides that it applies to."""

    answers: dict[str, Label]
    undecided: dict[str, str]  # answers that are no diagnosis
    changed: dict[str, bool]  # whether a blind answer changed once the model's was shown


class Columns(NamedTuple):
    """Each by its header."""

    groups: dict[str, Cells]
    readers: dict[str, Reader]


def choose_columns(
    cases: Sequence[CohortRow], by: Sequence[str], readers: Sequence[str], vocabulary: Vocabulary
) -> Columns:
    """The columns that were asked for, and those that plainly serve. Raises CohortError."""
    rows = {case.id: _row(case) for case in cases}
    headers = {name_key(header): header for row in rows.values() for header in row}
    table = {
        key: {slide: row.get(header, "") for slide, row in rows.items()}
        for key, header in headers.items()
    }
    problems = [
        f"The cohort has no column {name!r}. It has {some(headers.values(), 20) or 'none'}."
        for name in (*by, *readers)
        if name_key(name) not in headers
    ]
    columns, not_groups = Columns({}, {}), set(_NOT_GROUPS)
    for key, cells in table.items():
        answered = any(_answer(cell, vocabulary) for cell in cells.values())
        if key in map(name_key, readers) or (_READER.match(key) and answered):
            if unknown := _unknown_answers(cells, vocabulary):
                problems.append(
                    f"The reader's column {headers[key]!r} has the {how_to_map(unknown)}."
                )
            name = _READER.sub("", key, count=1)
            final, was_blind = table.get(_FINAL + name, {}), table.get(_WAS_BLIND + name)
            columns.readers[headers[key]] = _reader(cells, final, was_blind, vocabulary)
            not_groups |= {key, _FINAL + name, _WAS_BLIND + name}
    for key, cells in table.items():
        groups = _groups(cells)
        count = len(set(groups.values()))
        asked = key in map(name_key, by)
        serves = key not in not_groups and 2 <= count <= min(MOST_GROUPS_UNASKED, len(cases) / 2)
        if asked and count > MOST_GROUPS:
            problems.append(f"Column {headers[key]!r} has over {MOST_GROUPS} values. Group them.")
        if asked or serves:
            columns.groups[headers[key]] = groups
    if problems:
        raise CohortError(problems)
    return columns


def _answer(cell: str, vocabulary: Vocabulary) -> str | None:
    """A label, or an answer that is no diagnosis, in one spelling."""
    return vocabulary.label(cell) or _UNDECIDED.get(name_key(cell))


def _unknown_answers(cells: Cells, vocabulary: Vocabulary) -> list[str]:
    given = sorted(set(cells.values()) - {""})
    return [cell for cell in given if not (vocabulary.meaning(cell) or _answer(cell, vocabulary))]


def _reader(cells: Cells, final: Cells, was_blind: Cells | None, vocabulary: Vocabulary) -> Reader:
    reader = Reader({}, {}, {})
    for slide, cell in cells.items():
        if not (answer := _answer(cell, vocabulary)):
            continue
        if label := vocabulary.label(cell):
            reader.answers[slide] = label
        else:
            reader.undecided[slide] = answer
        blind = was_blind is None or name_key(was_blind[slide]) == "yes"
        if blind and (last := _answer(final.get(slide, ""), vocabulary)):
            reader.changed[slide] = last != answer
    return reader


def _row(case: CohortRow) -> dict[str, str]:
    """A data set's folder has no table, but its cases know these."""
    facts = {"label": case.label, "patient": case.patient, "site": case.site, "fold": case.fold}
    row = dict(case.columns)
    for name, value in facts.items():
        if value is not None and name not in map(name_key, case.columns):
            row[name] = str(value)
    return row


def _groups(cells: Cells) -> Cells:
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
