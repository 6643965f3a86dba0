"""The figures of a validation, each with its interval by patient."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from lobule.evaluation.curves import calibration, roc
from lobule.evaluation.observations import (
    CALLS,
    DCIS,
    INVASIVE,
    LABELS,
    MALIGNANT,
    Observations,
    observe,
)
from lobule.geometry import Floats, Mask
from lobule.labels import DIAGNOSES, Status
from lobule.statistics.intervals import Bootstrap, Figure, divide, figure

Scores = dict[str, Any]


def score(
    labels: Sequence[str],
    probabilities: Floats | Sequence[Sequence[float | None] | None],
    statuses: Sequence[str],
    patients: Sequence[object],
    diagnoses: Sequence[str | None] | None = None,
) -> Scores:
    """Every figure for some slides, ready for JSON; docs/evaluation.md defines them.

    A slide's diagnosis is its likeliest, unless `diagnoses` says otherwise. One that has none
    (refused, failed, or with probabilities of None or NaN) counts as wrong.
    """
    return score_slides(observe(labels, probabilities, statuses, patients, diagnoses), statuses)


def score_slides(seen: Observations, statuses: Sequence[str]) -> Scores:
    bootstrap = Bootstrap(seen.patients)
    missed = seen.ok & seen.diagnosed & ~seen.called_cancer
    return score_observations(seen) | {
        "statuses": count_statuses(statuses),
        "share_ok": bootstrap.proportion(seen.ok),
        "accuracy_among_ok": bootstrap.proportion(seen.correct, seen.ok),
        "missed_cancers_ok": bootstrap.proportion(missed, seen.cancer),
    }


def count_statuses(statuses: Sequence[str]) -> dict[str, int]:
    return {status: list(statuses).count(status) for status in get_args(Status)}


def score_observations(seen: Observations) -> Scores:
    """The figures that slides and patches share."""
    bootstrap, in_two = Bootstrap(seen.patients, seen.weights), seen.in_two_classes()
    malignant = _against_rest(
        bootstrap, seen, seen.cancer, ~seen.cancer, seen.called_cancer, seen.p_malignant
    )
    confusion = np.zeros((len(LABELS), len(CALLS)))
    np.add.at(confusion, (seen.labels, seen.calls), seen.weights)
    return {
        "count": round(float(seen.weights.sum())),
        "patients": bootstrap.patients,
        "two_classes": seen.two_classes,
        "accuracy": bootstrap.proportion(seen.correct),
        "balanced_accuracy": balanced_accuracy(bootstrap, seen),
        "kappa": kappa(bootstrap, seen),
        "malignant_accuracy": bootstrap.proportion(in_two.correct),
        "malignant_balanced_accuracy": balanced_accuracy(bootstrap, in_two),
        "malignant_auc": malignant["auc"],
        "classes": _classes(bootstrap, seen) | {"malignant": malignant},
        "confusion": {
            label: dict(zip(CALLS, map(round, row.tolist()), strict=True))
            for label, row in zip(LABELS, confusion, strict=True)
            if row.any()
        },
        "calibration": _calibrations(bootstrap, seen),
    }


def balanced_accuracy(bootstrap: Bootstrap, seen: Observations) -> Figure:
    """The mean sensitivity of the labels present; `malignant` yields to the two that it means."""
    present = set(np.unique(seen.labels).tolist())
    if {DCIS, INVASIVE} <= present:
        present.discard(MALIGNANT)
    if not present:
        return figure(np.array([np.nan]))
    # Added patients in every class would pull the mean towards a half, so each limit gets only
    # those that widen it.
    lows, highs = [], []
    for label in sorted(present):
        group = seen.labels == label
        hits, total = bootstrap.total(seen.correct & group), bootstrap.total(group)
        right, wrong = bootstrap.added_patients(group, len(present) ** -0.5, label)
        lows.append(hits / (total + wrong))
        highs.append((hits + right) / (total + right))
    return figure(np.mean(lows, axis=0)) | {"high": figure(np.mean(highs, axis=0))["high"]}


def kappa(bootstrap: Bootstrap, seen: Observations) -> Figure:
    """Cohen's kappa, with chance agreement counted by the same rule as agreement."""
    total = bootstrap.total(1)[:, None]
    labels = divide(bootstrap.binned(seen.labels, len(LABELS)), total)
    calls = divide(bootstrap.binned(seen.calls, len(CALLS)), total)
    chance = ((labels @ seen.agreement) * calls).sum(axis=1)
    beyond_chance = divide(bootstrap.ratio(seen.correct, True) - chance, (1 - chance).round(12))
    varied = len(np.unique(seen.labels)) > 1
    return figure(np.clip(beyond_chance, -1, 1) if varied else np.array([np.nan]))


def _classes(bootstrap: Bootstrap, seen: Observations) -> dict[str, Scores]:
    """Each diagnosis against the rest. A partial label that may mean it is on neither side."""
    return {
        name: _against_rest(
            bootstrap,
            seen,
            positive=seen.labels == index,
            negative=~seen.agreement[seen.labels, index],
            called=seen.calls == index,
            scores=seen.probabilities[:, index],
        )
        for index, name in enumerate(DIAGNOSES)
        if not seen.two_classes and (seen.labels == index).any()
    }


def _against_rest(
    bootstrap: Bootstrap,
    seen: Observations,
    positive: Mask,
    negative: Mask,
    called: Mask,
    scores: Floats,
) -> Scores:
    area, curve = roc(bootstrap, scores, positive, negative)
    return {
        "sensitivity": bootstrap.proportion(called, positive),
        "specificity": bootstrap.proportion(~called & seen.diagnosed, negative),
        "precision": bootstrap.proportion(positive, called & (positive | negative)),
        "auc": area,
        "roc": curve,
    }


def _calibrations(bootstrap: Bootstrap, seen: Observations) -> dict[str, Scores]:
    found = {"malignant": calibration(bootstrap, seen.p_malignant, seen.cancer, seen.diagnosed)}
    if not seen.two_classes:
        claimed = seen.probabilities[np.arange(len(seen)), np.where(seen.diagnosed, seen.calls, 0)]
        among = seen.diagnosed & (seen.labels != MALIGNANT)
        found["diagnosis"] = calibration(bootstrap, claimed, seen.correct, among)
    return found
