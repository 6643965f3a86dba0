"""Slides or patches, each with its label and the answer that it was given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats, Mask
from lobule.labels import DIAGNOSES, diagnoses_meant_by
from lobule.outlines import PATCH_LABELS

Indices = NDArray[np.integer]

LABELS = PATCH_LABELS
NORMAL, BENIGN, DCIS, INVASIVE, MALIGNANT = range(len(LABELS))
NO_DIAGNOSIS = len(DIAGNOSES)
CALLS = (*DIAGNOSES, "none")
# Whether a call (column) agrees with a label (row). Having no diagnosis agrees with nothing.
_AGREES = np.array([[call in diagnoses_meant_by(label) for call in CALLS] for label in LABELS])
_NOT_MALIGNANT = _AGREES[NORMAL] | _AGREES[BENIGN]
_AGREES_IN_TWO = np.array([_NOT_MALIGNANT] * 2 + [_AGREES[MALIGNANT]] * 3)


@dataclass(frozen=True)
class Observations:
    labels: Indices  # into LABELS
    calls: Indices  # into CALLS
    probabilities: Floats  # (n, 4); NaN where there is no diagnosis
    ok: Mask
    patients: Indices
    weights: Floats  # how many each stands for
    two_classes: bool = False  # only malignant against not is judged

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Mask | Indices | slice) -> Self:
        arrays = {name: value[rows] for name, value in vars(self).items() if name != "two_classes"}
        return replace(self, **arrays)

    @property
    def agreement(self) -> Mask:
        return _AGREES_IN_TWO if self.two_classes else _AGREES

    @property
    def correct(self) -> Mask:
        return np.asarray(self.agreement[self.labels, self.calls])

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
        return replace(self, labels=np.where(self.cancer, MALIGNANT, BENIGN), two_classes=True)


def only_two_classes(labels: Indices) -> bool:
    """Beside `malignant` alone, `benign` means "not malignant", and so normal is no error."""
    return set(np.unique(labels).tolist()) == {BENIGN, MALIGNANT}


def observe(
    labels: Sequence[str],
    probabilities: Floats | Sequence[Sequence[float | None] | None],
    statuses: Sequence[str],
    patients: Sequence[object],
    diagnoses: Sequence[str | None] | None = None,
) -> Observations:
    """A case with no probabilities, or one refused or failed, has no diagnosis."""
    rows = [[None] * len(DIAGNOSES) if row is None else row for row in probabilities]
    chances = np.array(rows, float).reshape(len(labels), len(DIAGNOSES))
    status = np.array(statuses, str)
    chances[~np.isin(status, ("ok", "review")) | np.isnan(chances).any(axis=1)] = np.nan
    likeliest = chances.argmax(axis=1)
    if diagnoses is not None:
        likeliest = np.array([CALLS.index(diagnosis or "none") for diagnosis in diagnoses], int)
    truth = np.array([LABELS.index(label) for label in labels], int)
    return Observations(
        labels=truth,
        calls=np.where(np.isnan(chances[:, 0]), NO_DIAGNOSIS, likeliest),
        probabilities=chances,
        ok=status == "ok",
        patients=np.unique(np.array(patients, str), return_inverse=True)[1],
        weights=np.ones(len(truth)),
        two_classes=only_two_classes(truth),
    )
