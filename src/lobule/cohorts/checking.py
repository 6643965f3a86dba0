"""Everything that would spoil a long run, found before it starts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack, cast

from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.cohorts.folds import assign_folds, divided_patients, labels_in
from lobule.cohorts.gathering import read_with_problems
from lobule.cohorts.patients import patients_of
from lobule.cohorts.row import CohortError, CohortRow, gathered, some
from lobule.labels import DIAGNOSES, Diagnosis, Label, diagnoses_meant_by
from lobule.outlines import OutlineError, check_on_tissue, read_outlines
from lobule.progress import Progress
from lobule.runner.pool import Fault, RunOptions, map_slides


def load_cohort(
    path: str | Path,
    *,
    labels: Mapping[str, str] | None = None,
    mpp: float | None = None,
    training: bool = True,
    classes: Sequence[Diagnosis] = DIAGNOSES,
    **options: Unpack[RunOptions],
) -> list[CohortRow]:
    """`read_cohort` and `check_cohort` in one, so that one error lists the problems of both."""
    cases, problems = read_with_problems(path, labels, mpp)
    with gathered(problems):
        cases = check_cohort(cases, labels=labels, training=training, classes=classes, **options)
    if problems:
        raise CohortError(problems)
    return cases


def check_cohort(
    cases: Sequence[CohortRow],
    *,
    labels: Mapping[str, str] | None = None,
    training: bool = True,
    classes: Sequence[Diagnosis] = DIAGNOSES,
    **options: Unpack[RunOptions],
) -> list[CohortRow]:
    """The cases, with `outlined` filled in. Raises one CohortError for all their problems.

    For `training`, each labelled slide must be readable H&E, and each of `classes` must be in two
    folds. An evaluation needs neither: it counts the slides that cannot be read.
    """
    drawn = [_with_outlined(case.with_absolute_paths(), labels) for case in cases]
    checked = [case for case, _ in drawn]
    opened = [case for case in checked if case.outlined or (training and case.label)]
    found = dict(
        map_slides(partial(_check_slide, labels), opened, "Checking the cohort", **options)
    )
    problems = []
    for case, of_outlines in drawn:
        problems += of_outlines
        if not isinstance(of_slide := found.get(case, []), Fault):
            problems += of_slide
        elif training:
            problems.append(f"Slide {case.slide.name}: {of_slide.reason}")
    if not any(case.label or case.annotations for case in cases):
        problems.append("No slide has a known label, or outlines. Give a label column.")
    elif training:
        usable = [case for case in checked if labels_in(case)]
        problems += _contradicting_copies(usable) + _split_problems(usable, classes)
    if problems:
        raise CohortError(problems)
    return checked


def _with_outlined(
    case: CohortRow, labels: Mapping[str, str] | None
) -> tuple[CohortRow, list[str]]:
    """The outlines are first read without the slide, whose faults must not hide the file's."""
    if not case.annotations:
        return case, []
    try:
        drawn = {outline.label for outline in read_outlines(case.annotations, labels=labels)}
    except OutlineError as error:
        return case, [str(error)]
    case = replace(case, outlined=cast(frozenset[Label], frozenset(drawn)))
    return case, _contradicting_outlines(case)


def _check_slide(labels: Mapping[str, str] | None, case: CohortRow, _: Progress) -> list[str]:
    """What is wrong with its outlines. Raises if the slide is not readable H&E."""
    from lobule.tissue import find_tissue

    with case.open() as slide:
        tissue = find_tissue(slide)
        try:
            if case.annotations and case.outlined:
                check_on_tissue(read_outlines(case.annotations, slide, labels), slide, tissue)
        except OutlineError as error:
            return [str(error)]
    return []


def _contradicting_outlines(case: CohortRow) -> list[str]:
    if case.label is None:
        return []
    worst = DIAGNOSES.index(diagnoses_meant_by(case.label)[-1])
    graver = [o for o in case.outlined if DIAGNOSES.index(diagnoses_meant_by(o)[0]) > worst]
    if not graver:
        return []
    return [
        f"Slide {case.id} is labelled {case.label} but has outlines of {some(sorted(graver))}. "
        "A slide's label is its most severe lesion; correct one or the other."
    ]


def _contradicting_copies(cases: Sequence[CohortRow]) -> list[str]:
    copies = defaultdict(list)
    for case in cases:
        if case.label and (content := fingerprint_if_readable(case.slide)):
            copies[content].append((case.id, set(diagnoses_meant_by(case.label))))
    return [
        f"The slides {some(name for name, _ in group)} are copies of one file, but their labels "
        "differ. Keep the right one."
        for group in copies.values()
        if not set.intersection(*(meant for _, meant in group))
    ]


def _split_problems(cases: Sequence[CohortRow], classes: Sequence[Diagnosis]) -> list[str]:
    patients = patients_of(cases)
    problems = divided_patients(cases, patients)
    folds = None if problems else assign_folds(cases)
    alone = len(set(patients)) == 1
    if alone:
        problems.append(
            "All the slides are one patient's, so none is left to validate on. Add other patients."
        )
    for name in classes:
        rows = [row for row, case in enumerate(cases) if name in labels_in(case)]
        if not rows:
            problems.append(
                f"The class {name} is missing: no slide or outline has that label. "
                f"Training needs {some(classes)}, each from at least two patients."
            )
        elif alone:
            continue
        elif len({patients[row] for row in rows}) == 1:
            problems.append(
                f"The class {name} comes from one patient only ({patients[rows[0]]}), so it cannot "
                "be both learnt and validated. Add another patient."
            )
        elif folds and len({folds[row] for row in rows}) == 1:
            problems.append(
                f"The class {name} is only in fold {folds[rows[0]]}, so it cannot be both learnt "
                "and validated. In the fold column, spread its patients over two folds or more."
            )
    return problems
