"""Calibrating probabilities, and the conformal limits that separate `ok` from `review`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from lobule.geometry import Floats, Mask
from lobule.heatmap import calls_of
from lobule.model.calibration import Calibration
from lobule.statistics import lower_limit
from lobule.store.formats import revised
from lobule.training.targets import AGREES, Targets, balanced

WRONG_SHARE = 0.05  # of all cases, that may be wrong and `ok`
MISSED_CANCER_SHARE = 0.02
UNFAMILIAR_SHARE = 0.05
LEAST_PATIENTS, LEAST_CANCERS = 12, 5
# Whatever an easy cohort suggests, nothing more probable than this is ever ruled out.
NEVER_RULES_OUT, NEVER_RULES_OUT_CANCER = 0.25, 0.15
CROSS_FITS = 10
# The ways in which the four diagnoses may be shifted, and the two that each way needs cases of.
CANCER_OR_NOT = (-1, -1, 1, 1)
WITHIN_PAIRS = {(0, 1): (-1, 1, 0, 0), (2, 3): (0, 0, -1, 1)}


@dataclass(frozen=True)
class Trials:
    """How a model did on slides that it had not seen."""

    raw: Floats  # (slides, 4), from the slide stage
    targets: Targets
    patients: Targets  # numbered
    unfamiliarity: Floats
    patient_named: Mask  # else the slide has a patient's number of its own

    def where(self, kept: Mask) -> "Trials":
        return Trials(*(column[kept] for column in vars(self).values()))

    @property
    def weights(self) -> Floats:
        """A patient counts once, however many slides they have."""
        slides_of = Counter(self.patients.tolist())
        return np.array([1 / slides_of[patient] for patient in self.patients.tolist()])

    @property
    def cancers(self) -> Mask:
        return np.asarray(self.targets >= 2)


def enough_patients(patients: Targets, cancers: Mask) -> bool:
    fewer_side = min(len(set(patients[side])) for side in (cancers, ~cancers))
    return len(set(patients)) >= LEAST_PATIENTS and fewer_side >= LEAST_CANCERS


def fit_calibration(
    trials: Trials, start: Calibration | None = None, *, rescale: bool = True
) -> Calibration:
    """From `start`, the diagnoses are also shifted, to take out a laboratory's bias.

    Without `rescale`, the probabilities stay those of `start`, and only the limits are fitted.
    """

    def scaling(fitted_on: Trials) -> Calibration:
        return _rescaling(fitted_on, start) if rescale else start or Calibration()

    if not enough_patients(trials.patients, trials.cancers):
        scaled = scaling(trials) if start else Calibration()
        return Calibration(
            temperature=scaled.temperature,
            shifts=scaled.shifts,
            promise=f"Fewer than {LEAST_PATIENTS} new patients ({LEAST_CANCERS} with cancer and "
            f"{LEAST_CANCERS} without) were left to calibrate on, so every answer is `review`.",
        )
    # The limits come from probabilities that were not fitted to their own patient.
    probabilities = np.empty_like(trials.raw)
    for part in set(trials.patients % CROSS_FITS):
        held = trials.patients % CROSS_FITS == part
        probabilities[held] = scaling(trials.where(~held)).probabilities(trials.raw[held])
    cancers = trials.where(trials.cancers)
    malignancy = probabilities[trials.cancers, 2:].sum(axis=1)
    cancer_limit, missed = lower_limit(malignancy, cancers.weights, MISSED_CANCER_SHARE)
    if start and start.rules_out_below and missed > MISSED_CANCER_SHARE:
        cancer_limit = min(cancer_limit, start.rules_out_cancer_below)
    cancer_limit = min(cancer_limit, NEVER_RULES_OUT_CANCER)
    any_limit, wrong = lower_limit(
        _passing_limits(probabilities, trials.targets, cancer_limit), trials.weights, WRONG_SHARE
    )
    familiar_limit, _ = lower_limit(-trials.unfamiliarity, trials.weights, UNFAMILIAR_SHARE)
    limits = {
        "rules_out_below": float(np.clip(any_limit, 1e-9, NEVER_RULES_OUT)),
        "rules_out_cancer_below": cancer_limit,
        "unfamiliar_beyond": -familiar_limit,
        "promise": (
            f"Calibrated on {_whom(trials)}. Of new cases like those, on average at most "
            f"{missed:.0%} of cancers are called normal or benign with status `ok`, and at most "
            f"{wrong:.0%} of all are wrong with status `ok`. Cases unlike those have no such bound."
        ),
    }
    return revised(scaling(trials), **limits)


def _whom(trials: Trials) -> str:
    """A slide without a patient is not a known patient."""
    named, unnamed = trials.where(trials.patient_named), trials.where(~trials.patient_named)
    parts = []
    for part, kind in ((named, "patients"), (unnamed, "slides whose patients are not known")):
        if count := len(set(part.patients)):
            cancers = len(set(part.patients[part.cancers]))
            parts.append(f"{count} {kind}, {cancers} of them with cancer")
    caveat = " (if some share a patient, the bounds are weaker)" if len(unnamed.raw) else ""
    return ", and ".join(parts) + caveat


def _passing_limits(probabilities: Floats, targets: Targets, cancer_limit: float) -> Floats:
    """For each slide, the limit above which it would be wrong and `ok`; 1 if there is none."""
    calls = calls_of(probabilities)
    held_back = (calls < 2) & (probabilities[:, 2:].sum(axis=1) >= cancer_limit)
    likeliest_other = np.where(np.eye(4, dtype=bool)[calls], 0, probabilities).max(axis=1)
    return np.where(AGREES[targets, calls] | held_back, 1.0, likeliest_other)


def _rescaling(trials: Trials, start: Calibration | None) -> Calibration:
    """The temperature and shifts of least loss, with cancer and no cancer equally likely.

    Two diagnoses are shifted apart only if there are cases of both. Otherwise the loss would
    fall as the missing one was never called, and no case left out could show the harm.
    """
    origin = start or Calibration()
    agrees, directions = AGREES[trials.targets], [CANCER_OR_NOT]
    for pair, direction in WITHIN_PAIRS.items():
        if np.isin(pair, trials.targets).all():
            directions.append(direction)
        else:
            agrees[:, pair] = agrees[:, pair].any(axis=1, keepdims=True)
    movable = np.array(directions) * (start is not None)
    weights = balanced(trials.targets, trials.weights)
    for side in (trials.cancers, ~trials.cancers):
        weights[side] *= trials.weights.sum() / 2 / weights[side].sum()

    def moved(change: Floats) -> Calibration:
        # Shifts shrink as the temperature rises, so that weak evidence cannot overturn the calls.
        warmer = np.exp(change[0])
        shifts = (change[1:] @ movable + origin.shifts) / warmer
        return Calibration(temperature=origin.temperature * warmer, shifts=shifts.tolist())

    def loss(change: Floats) -> float:
        agreeing = (moved(change).probabilities(trials.raw) * agrees).sum(axis=1)
        shifts = change[1:] @ directions
        penalty = 4 * change[0] ** 2 + 0.3 * shifts @ shifts
        return float(penalty - weights @ np.log(agreeing + 1e-12))

    bounds = [(-1, 2)] + [(-3, 3)] * len(directions)
    return moved(minimize(loss, np.zeros(len(bounds)), bounds=bounds).x)
