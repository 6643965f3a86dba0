"""Folds that keep each patient on one side, and each label in proportion."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from lobule.cohorts.case import Case, CohortError, some
from lobule.cohorts.patients import patients_of
from lobule.labels import Label
from lobule.statistics import share_out
from lobule.tables import name_key


def labels_in(case: Case) -> set[Label]:
    """Every label that the case can teach."""
    return {*case.outlined, *([case.label] if case.label else [])}


def split_method(cases: Sequence[Case]) -> Literal["given", "site", "patient"]:
    """How `assign_folds` splits these cases.

    Sites are held out whole if that is possible: every slide has a site, no patient has two,
    and no label is found at only one.
    """
    if any(case.fold is not None for case in cases):
        return "given"
    if not cases or not all(case.site for case in cases):
        return "patient"
    by_patient, by_label = defaultdict(set), defaultdict(set)
    for case, patient in zip(cases, patients_of(cases), strict=True):
        by_patient[patient].add(_site(case))
        for label in _strata(case):
            by_label[label].add(_site(case))
    separable = all(len(sites) == 1 for sites in by_patient.values())
    shared = all(len(sites) > 1 for sites in by_label.values())
    return "site" if separable and shared else "patient"


def _strata(case: Case) -> list[str]:
    return sorted(map(str, labels_in(case))) or ["unlabelled"]


def _site(case: Case) -> str:
    return name_key(case.site or "")


def assign_folds(cases: Sequence[Case], count: int = 5, seed: int = 0) -> list[int]:
    """A fold for each case, whatever the order of the rows. Raises CohortError.

    Given folds are kept, and the cases without one are shared among them. There are fewer than
    `count` folds if there are fewer patients or sites.
    """
    groups = list(map(_site, cases)) if split_method(cases) == "site" else patients_of(cases)
    if problems := divided_patients(cases, groups):
        raise CohortError(problems)
    pairs = list(zip(cases, groups, strict=True))
    folds = {group: case.fold for case, group in pairs if case.fold is not None}
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for case, group in pairs:
        contents[group].update(_strata(case))
    given = set(folds.values())
    choices = given if len(given) > 1 else set([*given, *(set(range(count)) - given)][:count])
    folds = share_out(contents, folds, sorted(choices), seed)
    return [folds[group] for group in groups]


def divided_patients(cases: Sequence[Case], patients: Sequence[str]) -> list[str]:
    """A problem for each patient whom the table puts on both sides of a split."""
    by_patient = defaultdict(list)
    for case, patient in zip(cases, patients, strict=True):
        by_patient[patient].append(case)
    problems = []
    for own in by_patient.values():
        folds = {c.fold: c.column("fold") or c.fold for c in own if c.fold is not None}
        splits = {name_key(case.column("split")) for case in own} - {""}
        for kind, sides in (("folds", folds.values()), ("splits", sorted(splits))):
            if len(sides) > 1:
                problems.append(_divided(own, f"{kind} {some(sides)}"))
    return problems


def _divided(own: list[Case], sides: str) -> str:
    slides = some(case.id for case in own)
    if own[0].patient and len({(case.patient or "").casefold() for case in own}) == 1:
        return (
            f"Patient {own[0].patient!r} is in {sides} (slides {slides}), so would be both trained "
            "and tested on. Keep a patient on one side; give different people different names."
        )
    return (
        f"The slides {slides} are one patient's, as some are copies of one file, but are in "
        f"{sides}. Remove the copies, or keep them on one side."
    )
