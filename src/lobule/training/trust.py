"""Calibrating probabilities, and the conformal limits that separate `ok` from `review`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from lobule.geometry import Floats, Mask
from lobule.model.calibration import Calibration
from lobule.statistics import lower_limit
from lobule.training.targets import AGREES, Targets, balanced

WRONG_SHARE = 0.05  # of all cases, that may be wrong and `ok`
MISSED_CANCER_SHARE = 0.02
UNFAMILIAR_SHARE = 0.05
LEAST_PATIENTS, LEAST_CANCERS = 12, 5
# Whatever an easy cohort suggests, nothing more probable than this is ever ruled out.
NEVER_RULES_OUT, NEVER_RULES_OUT_CANCER = 0.25, 0.15
CROSS_FITS = 10


@dataclass(frozen=True)
class Trials:
    """How a model did on slides that it had not seen."""

    raw: Floats  # (slides, 4), from the slide stage
    targets: Targets
    patients: Targets  # numbered
    unfamiliarity: Floats

    def where(self, kept: Mask) -> "Trials":
        columns = self.raw, self.targets, self.patients, self.unfamiliarity
        return Trials(*(column[kept] for column in columns))  # type: ignore[arg-type]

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


def fit_calibration(trials: Trials, start: Calibration | None = None) -> Calibration:
    """From `start`, the diagnoses are also shifted, to take out a laboratory's bias."""
    if not enough_patients(trials.patients, trials.cancers):
        return Calibration(
            promise=f"Fewer than {LEAST_PATIENTS} new patients ({LEAST_CANCERS} with cancer and "
            f"{LEAST_CANCERS} without) were left to calibrate on, so every answer is `review`."
        )
    # The limits come from probabilities that were not fitted to their own patient.
    probabilities = np.empty_like(trials.raw)
    for part in set(trials.patients % CROSS_FITS):
        held = trials.patients % CROSS_FITS == part
        probabilities[held] = _rescaling(trials.where(~held), start).probabilities(trials.raw[held])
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
            f"Calibrated on {len(set(trials.patients))} patients, {len(set(cancers.patients))} of "
            f"them with cancer. Of new cases like those, on average at most {missed:.0%} of "
            f"cancers are called normal or benign with status `ok`, and at most {wrong:.0%} of all "
            "are wrong with status `ok`. Cases unlike those have no such bound."
        ),
    }
    return _rescaling(trials, start).model_copy(update=limits)


def _passing_limits(probabilities: Floats, targets: Targets, cancer_limit: float) -> Floats:
    """For each slide, the limit above which it would be wrong and `ok`; 1 if there is none."""
    calls = probabilities.argmax(axis=1)
    held_back = (calls < 2) & (probabilities[:, 2:].sum(axis=1) >= cancer_limit)
    return np.where(AGREES[targets, calls] | held_back, 1.0, np.sort(probabilities)[:, -2])


def _rescaling(trials: Trials, start: Calibration | None) -> Calibration:
    """The temperature and shifts of least loss, with the four diagnoses equally likely."""
    origin = start or Calibration()
    weights = balanced(trials.targets, trials.weights) * trials.weights.sum()
    # A diagnosis of which there is no case must not be shifted out of reach.
    movable = AGREES[trials.targets].any(axis=0) & (start is not None)

    def moved(change: Floats) -> Calibration:
        shifts = (change[1:] * movable + origin.shifts).tolist()
        return Calibration(temperature=origin.temperature * np.exp(change[0]), shifts=shifts)

    def loss(change: Floats) -> float:
        agreeing = (moved(change).probabilities(trials.raw) * AGREES[trials.targets]).sum(axis=1)
        return float(-weights @ np.log(agreeing + 1e-12) + 4 * change[0] ** 2 + change @ change)

    return moved(minimize(loss, np.zeros(5), bounds=[(-1, 2)] + [(-3, 3)] * 4).x)
