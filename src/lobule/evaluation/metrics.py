"""The figures of a validation, each with its interval by patient."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lobule.evaluation.curves import calibration, roc
from lobule.evaluation.observations import (
    AGREES,
    CALLS,
    DCIS,
    INVASIVE,
    LABELS,
    MALIGNANT,
    Observations,
    Probabilities,
    observe,
)
from lobule.evaluation.records import AgainstRest, CalibrationScores, Counts, Scores, SlideScores
from lobule.geometry import Floats, Mask
from lobule.labels import DIAGNOSES, Status
from lobule.statistics.intervals import Bootstrap, Figure, divide, figure


def score(
    labels: Sequence[str],
    probabilities: Probabilities,
    statuses: Sequence[str],
    patients: Sequence[object],
    diagnoses: Sequence[str | None],
) -> SlideScores:
    """Every figure for some slides, ready for JSON; docs/train.md defines them.

    A slide with no diagnosis (refused, failed, or with probabilities of None or NaN) is wrong.
    """
    return score_slides(observe(labels, probabilities, statuses, patients, diagnoses))


def score_slides(seen: Observations) -> SlideScores:
    bootstrap = Bootstrap(seen.patients)
    missed = seen.ok & seen.diagnosed & ~seen.called_cancer
    return SlideScores(
        **score_observations(seen),
        statuses=count_statuses(seen),
        share_ok=bootstrap.proportion(seen.ok),
        accuracy_among_ok=bootstrap.proportion(seen.correct, seen.ok),
        malignant_accuracy_among_ok=bootstrap.proportion(seen.in_two_classes().correct, seen.ok),
        missed_cancers_ok=bootstrap.proportion(missed, seen.cancer),
    )


def score_observations(seen: Observations) -> Scores:
    """The figures that slides and patches share."""
    bootstrap, in_two = Bootstrap(seen.patients, seen.weights), seen.in_two_classes()
    malignant = _against_rest(
        bootstrap, seen, seen.cancer, ~seen.cancer, seen.called_cancer, seen.p_malignant
    )
    return Scores(
        **count_patients(seen),
        accuracy=bootstrap.proportion(seen.correct),
        balanced_accuracy=balanced_accuracy(bootstrap, seen),
        kappa=kappa(bootstrap, seen),
        malignant_accuracy=bootstrap.proportion(in_two.correct),
        malignant_balanced_accuracy=balanced_accuracy(bootstrap, in_two),
        malignant_kappa=kappa(bootstrap, in_two),
        malignant_auc=malignant["auc"],
        classes=_classes(bootstrap, seen) | {"malignant": malignant},
        confusion=_confusion(seen),
        calibration=_calibrations(bootstrap, seen),
    )


def count_statuses(seen: Observations) -> dict[str, int]:
    return {status: int(np.sum(seen.statuses == status)) for status in get_args(Status)}


def count_patients(seen: Observations) -> Counts:
    return Counts(
        count=round(float(seen.weights.sum())),
        patients=len(np.unique(seen.patients[seen.patient_named])),
        without_patient=round(float(seen.weights[~seen.patient_named].sum())),
        independent_units=len(np.unique(seen.patients)),
    )


def balanced_accuracy(bootstrap: Bootstrap, seen: Observations) -> Figure:
    """The mean sensitivity of the labels present; `malignant` yields to the two that it means."""
    present = set(np.unique(seen.labels).tolist())
    if {DCIS, INVASIVE} <= present:
        present.discard(MALIGNANT)
    if not present:
        return figure(None)
    # Added patients in every class would pull the mean towards a half, so each limit gets only
    # those that widen it.
    lows, highs = [], []
    for label in sorted(present):
        group = seen.labels == label
        hits, total = bootstrap.total(seen.correct & group), bootstrap.total(group)
        right, wrong = bootstrap.added_patients(group, len(present) ** -0.5, label)
        lows.append(hits / (total + wrong))
        highs.append((hits + right) / (total + right))
    found = figure(np.mean(lows, axis=0))
    found["high"] = figure(np.mean(highs, axis=0))["high"]
    return found


def kappa(bootstrap: Bootstrap, seen: Observations) -> Figure:
    """Cohen's kappa, with chance agreement counted by the same rule as agreement."""
    if len(np.unique(seen.labels)) < 2:
        return figure(None)
    total = bootstrap.total(1)[:, None]
    label_shares = bootstrap.binned(seen.labels, len(LABELS)) / total
    call_shares = bootstrap.binned(seen.calls, len(CALLS)) / total
    chance = ((label_shares @ AGREES) * call_shares).sum(axis=1)
    agreement = bootstrap.ratio(seen.correct, True)
    return figure(divide(agreement - chance, (1 - chance).round(12)).clip(-1, 1))


def _confusion(seen: Observations) -> dict[str, dict[str, int]]:
    counts = np.zeros((len(LABELS), len(CALLS)))
    np.add.at(counts, (seen.labels, seen.calls), seen.weights)
    confusion: dict[str, dict[str, int]] = {}
    for label, row in zip(LABELS, counts.round().astype(int).tolist(), strict=True):
        if any(row):
            confusion[label] = dict(zip(CALLS, row, strict=True))
    return confusion


def _classes(bootstrap: Bootstrap, seen: Observations) -> dict[str, AgainstRest]:
    """Each diagnosis against the rest. A partial label that may mean it is on neither side."""
    classes: dict[str, AgainstRest] = {}
    for index, name in enumerate(DIAGNOSES):
        positive, negative = seen.labels == index, ~AGREES[seen.labels, index]
        if positive.any():
            called, scores = seen.calls == index, seen.probabilities[:, index]
            classes[name] = _against_rest(bootstrap, seen, positive, negative, called, scores)
    return classes


def _against_rest(
    bootstrap: Bootstrap,
    seen: Observations,
    positive: Mask,
    negative: Mask,
    called: Mask,
    scores: Floats,
) -> AgainstRest:
    area, curve = roc(bootstrap, scores, positive, negative)
    return AgainstRest(
        sensitivity=bootstrap.proportion(called, positive),
        specificity=bootstrap.proportion(~called & seen.diagnosed, negative),
        precision=bootstrap.proportion(positive, called & (positive | negative)),
        auc=area,
        roc=curve,
    )


def _calibrations(bootstrap: Bootstrap, seen: Observations) -> dict[str, CalibrationScores]:
    claimed = seen.probabilities[np.arange(len(seen)), np.where(seen.diagnosed, seen.calls, 0)]
    fully_labelled = seen.diagnosed & (seen.labels != MALIGNANT)
    return {
        "malignant": calibration(bootstrap, seen.p_malignant, seen.cancer, seen.diagnosed),
        "diagnosis": calibration(bootstrap, claimed, seen.correct, fully_labelled),
    }
