"""Folds that keep each patient whole and spread both labels evenly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.cafe.arrays import Flags, Indices
from lobule.cafe.cases import Cases


def deal_folds(
    positive: Flags, patients: NDArray[Any] | None, count: int, random: np.random.Generator
) -> Indices:
    """Each case's fold, from 0. There are fewer than `count` only if patients run out."""
    if patients is None:
        patients = np.arange(len(positive))
    patient = np.unique(patients, return_inverse=True)[1]
    share = np.bincount(patient, positive) / np.bincount(patient)
    # Dealt like cards: negative patients, then those with both labels, then positive ones.
    order = np.lexsort((random.random(len(share)), share))
    folds = np.empty(len(share), np.intp)
    folds[order] = np.arange(len(share)) % count
    return folds[patient]


def cross_validation_folds(cases: Cases, random: np.random.Generator) -> Indices:
    """The table's folds if it has any, else ten. A patient with no fold is dealt into one."""
    cases.check_apart(cases.folds, "folds")
    given = np.unique(cases.folds[cases.folds != ""])
    if len(given) < 2:
        return deal_folds(cases.positive, cases.patients, 10, random)
    dealt = deal_folds(cases.positive, cases.patients, len(given), random)
    number = {fold: index for index, fold in enumerate(given)}
    kept = {p: number[fold] for p, fold in zip(cases.patients, cases.folds, strict=True) if fold}
    folds = np.array([kept.get(*pair) for pair in zip(cases.patients, dealt, strict=True)])
    for index, fold in enumerate(given):
        cases.subset(folds != index).require(2, f"outside fold '{fold}'")
    return folds
