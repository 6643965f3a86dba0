"""Folds that keep each patient on one side, and each label in proportion."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from lobule.cohorts.patients import patients_of
from lobule.cohorts.row import CohortError, CohortRow, some
from lobule.labels import Label
from lobule.statistics import share_out
from lobule.tables import name_key


def labels_in(row: CohortRow) -> set[Label]:
    """Every label that the row can teach."""
    return {*row.outlined, *([row.label] if row.label else [])}


def split_method(rows: Sequence[CohortRow]) -> Literal["given", "site", "patient"]:
    """How `assign_folds` splits these rows.

    Sites are held out whole if that is possible: every slide has a site, no patient has two,
    and no label is found at only one.
    """
    if any(row.fold is not None for row in rows):
        return "given"
    if not rows or not all(row.site for row in rows):
        return "patient"
    by_patient, by_label = defaultdict(set), defaultdict(set)
    for row, patient in zip(rows, patients_of(rows), strict=True):
        by_patient[patient].add(_site(row))
        for label in _strata(row):
            by_label[label].add(_site(row))
    separable = all(len(sites) == 1 for sites in by_patient.values())
    shared = all(len(sites) > 1 for sites in by_label.values())
    return "site" if separable and shared else "patient"


def _strata(row: CohortRow) -> list[str]:
    return sorted(map(str, labels_in(row))) or ["unlabelled"]


def _site(row: CohortRow) -> str:
    return name_key(row.site or "")


def assign_folds(rows: Sequence[CohortRow], count: int = 5, seed: int = 0) -> list[int]:
    """A fold for each row, whatever the order of the rows. Raises CohortError.

    Given folds are kept, and the rows without one are shared among them. There are fewer than
    `count` folds if there are fewer patients or sites.
    """
    groups = list(map(_site, rows)) if split_method(rows) == "site" else patients_of(rows)
    if problems := divided_patients(rows, groups):
        raise CohortError(problems)
    pairs = list(zip(rows, groups, strict=True))
    folds = {group: row.fold for row, group in pairs if row.fold is not None}
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for row, group in pairs:
        contents[group].update(_strata(row))
    given = set(folds.values())
    choices = given if len(given) > 1 else set([*given, *(set(range(count)) - given)][:count])
    folds = share_out(contents, folds, sorted(choices), seed)
    return [folds[group] for group in groups]


def divided_patients(rows: Sequence[CohortRow], patients: Sequence[str]) -> list[str]:
    """A problem for each patient whom the table puts on both sides of a split."""
    by_patient = defaultdict(list)
    for row, patient in zip(rows, patients, strict=True):
        by_patient[patient].append(row)
    problems = []
    for own in by_patient.values():
        folds = {c.fold: c.column("fold") or c.fold for c in own if c.fold is not None}
        splits = {name_key(row.column("split")) for row in own} - {""}
        for kind, sides in (("folds", folds.values()), ("splits", sorted(splits))):
            if len(sides) > 1:
                problems.append(_divided(own, f"{kind} {some(sides)}"))
    return problems


def _divided(own: list[CohortRow], sides: str) -> str:
    slides = some(row.id for row in own)
    if own[0].patient and len({(row.patient or "").casefold() for row in own}) == 1:
        return (
            f"Patient {own[0].patient!r} is in {sides} (slides {slides}), so would be both trained "
            "and tested on. Keep a patient on one side; give different people different names."
        )
    return (
        f"The slides {slides} are one patient's, as some are copies of one file, but are in "
        f"{sides}. Remove the copies, or keep them on one side."
    )
