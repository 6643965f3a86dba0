"""The area under the ROC curve, with intervals and paired tests from resampled patients."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobule.cafe.arrays import Flags, Values

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float  # of the 95% interval
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f} to {self.high:.2f})"


class Bootstrap:
    """One set of resamples for every model that scored these cases, so comparisons are paired."""

    def __init__(self, positive: Flags, patients: NDArray[Any]) -> None:
        self._positive = positive
        self._patient = np.unique(patients, return_inverse=True)[1]
        # Patients are drawn among those with the same labels, so no resample lacks a class.
        kind = np.sign(np.bincount(self._patient, positive))
        kind -= np.sign(np.bincount(self._patient, ~positive))
        random = np.random.default_rng(0)
        self._draws = np.ones((1 + _RESAMPLES, len(kind)), np.uint8)  # the first is the sample
        for alike in (kind == value for value in np.unique(kind)):
            chances = np.full(alike.sum(), 1 / alike.sum())
            for draws in self._draws[1:]:
                draws[alike] = random.multinomial(len(chances), chances)

    def auc(self, scores: Values) -> Estimate:
        auc, low, high = _estimate(self._aucs(scores))
        if auc in (0, 1):  # every resample agrees, however few the cases
            reach = self._reach_of_perfection()
            low, high = (1 - reach, 1.0) if auc else (0.0, reach)
        return Estimate(auc, low, high)

    def gain(self, scores: Values, baseline: Values) -> tuple[Estimate, float]:
        """The difference in AUC, and its two-sided p-value."""
        gains = self._aucs(scores) - self._aucs(baseline)
        tail = min(np.sum(gains[1:] <= 1e-12), np.sum(gains[1:] >= -1e-12))
        return _estimate(gains), min(1.0, float(2 * (tail + 1) / len(gains)))

    def _reach_of_perfection(self) -> float:
        """The exact 95% limit for as many independent pairs as can be formed, all in order."""
        pairs = min(len(set(self._patient[self._positive == side])) for side in (False, True))
        return float(1 - 0.05 ** (1 / pairs))

    def _aucs(self, scores: Values) -> Values:
        ranks = np.unique(scores, return_inverse=True)[1]
        aucs = np.empty(len(self._draws))
        for index, draws in enumerate(self._draws):
            counts = draws[self._patient]
            positives = np.bincount(ranks, counts * self._positive)
            negatives = np.bincount(ranks, counts * ~self._positive)
            beaten = negatives.cumsum() - negatives / 2
            aucs[index] = positives @ beaten / (positives.sum() * negatives.sum())
        return aucs


def _estimate(values: Values) -> Estimate:
    return Estimate(float(values[0]), *map(float, np.quantile(values[1:], [0.025, 0.975])))
