"""Slides or patches, each with its label and the answer that it was given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lobule.cohorts import CohortRow, patients_of
from lobule.diagnosis.result import Answer
from lobule.geometry import Floats, Mask
from lobule.labels import DIAGNOSES, diagnoses_meant_by
from lobule.outlines import PATCH_LABELS

Indices = NDArray[np.integer]
Probabilities = Floats | Sequence[Sequence[float | None] | None]

LABELS = PATCH_LABELS
NORMAL, BENIGN, DCIS, INVASIVE, MALIGNANT = range(len(LABELS))
UNLABELLED = -1  # leave such slides out before asking what is correct
NO_DIAGNOSIS = len(DIAGNOSES)
CALLS = (*DIAGNOSES, "none")
# Whether a call (column) agrees with a label (row). Having no diagnosis agrees with nothing.
AGREES = np.array([[call in diagnoses_meant_by(label) for call in CALLS] for label in LABELS])


@dataclass(frozen=True)
class Observations:
    labels: Indices  # into LABELS
    calls: Indices  # into CALLS
    probabilities: Floats  # (n, 4); NaN where there is no diagnosis
    statuses: NDArray[np.str_]
    patients: Indices  # a slide whose patient is not known has a number of its own
    patient_named: Mask
    weights: Floats  # how many each stands for

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Mask | Indices | slice) -> Self:
        return replace(self, **{name: array[rows] for name, array in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def ok(self) -> Mask:
        return np.asarray(self.statuses == "ok")

    @property
    def correct(self) -> Mask:
        return np.asarray(AGREES[self.labels, self.calls])

    @property
    def diagnosed(self) -> Mask:
        return np.asarray(self.calls != NO_DIAGNOSIS)

    @property
    def cancer(self) -> Mask:
        return self.labels >= DCIS

    @property
    def called_cancer(self) -> Mask:
        return (self.calls >= DCIS) & self.diagnosed

    @property
    def p_malignant(self) -> Floats:
        return self.probabilities[:, DCIS] + self.probabilities[:, INVASIVE]

    def in_two_classes(self) -> Self:
        """The same answers judged on cancer against not, for which `benign` stands."""
        labels = np.where(self.cancer, MALIGNANT, BENIGN)
        return replace(self, labels=labels, calls=np.maximum(self.calls, BENIGN))


def observe(
    labels: Sequence[str | None],
    probabilities: Probabilities,
    statuses: Sequence[str],
    patients: Sequence[object],
    diagnoses: Sequence[str | None],
) -> Observations:
    """A slide that was refused or failed, or has no probabilities, has no diagnosis."""
    rows = [[None] * len(DIAGNOSES) if row is None else row for row in probabilities]
    chances = np.array(rows, float).reshape(len(labels), len(DIAGNOSES))
    status = np.array(statuses, str)
    undiagnosed = ~np.isin(status, ("ok", "review")) | np.isnan(chances).any(axis=1)
    chances[undiagnosed] = np.nan
    calls = np.array([CALLS.index(diagnosis or "none") for diagnosis in diagnoses], int)
    return Observations(
        labels=np.array([LABELS.index(label) if label else UNLABELLED for label in labels], int),
        calls=np.where(undiagnosed, NO_DIAGNOSIS, calls),
        probabilities=chances,
        statuses=status,
        patients=np.unique(np.array(patients, str), return_inverse=True)[1],
        patient_named=np.ones(len(labels), bool),
        weights=np.ones(len(labels)),
    )


def observe_results(cases: Sequence[CohortRow], results: Sequence[Answer]) -> Observations:
    """A row for each slide of a cohort, with the diagnosis that its result gives."""
    slides = observe(
        [case.label for case in cases],
        [
            [result.p_normal, result.p_benign, result.p_dcis, result.p_invasive]
            for result in results
        ],
        [result.status for result in results],
        patients_of(cases),
        [result.diagnosis for result in results],
    )
    return replace(slides, patient_named=np.array([bool(case.patient) for case in cases], bool))
