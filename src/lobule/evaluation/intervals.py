"""95% intervals in which the patient, not the slide or the patch, is the unit.

They come from a Bayesian bootstrap: each draw weights the patients at random. Half a patient who
is all right and half who is all wrong are added, so a run without errors still has an interval.
With one slide a patient, that is Jeffreys' interval for a proportion.
"""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobule.geometry import Floats

_DRAWS, _FEWEST_DRAWS, _MOST_WEIGHTS = 2000, 200, 10_000_000
PRIOR = 0.5  # patients at each extreme


class Figure(TypedDict):
    """All three are None where the cohort cannot give the figure."""

    value: float | None
    low: float | None
    high: float | None
    count: NotRequired[float]  # a proportion's two numbers
    of: NotRequired[float]


def figure(draws: Floats) -> Figure:
    """From an array whose first item is the estimate and whose others are its draws."""
    if not np.isfinite(draws[0]):
        return Figure(value=None, low=None, high=None)
    value, (low, high) = float(draws[0]), np.nanquantile(draws[1:], [0.025, 0.975]).tolist()
    return Figure(
        value=round(value, 6), low=round(min(low, value), 6), high=round(max(high, value), 6)
    )


def divide(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


class Resampling:
    """Sums over observations, as they are (row 0) and under each draw of the patients' weights."""

    def __init__(self, patients: Sequence[object] | ArrayLike, weights: Floats | None = None):
        names, self._patient = np.unique(np.asarray(patients), return_inverse=True)
        self.patients = len(names)
        self.weights = np.ones(len(self._patient)) if weights is None else weights
        draws = int(np.clip(_MOST_WEIGHTS // max(self.patients, 1), _FEWEST_DRAWS, _DRAWS))
        self._draws = np.random.default_rng(0).standard_exponential((self.patients, draws + 1))
        self._draws[:, 0] = 1

    def binned(self, bins: NDArray[np.integer], count: int, values: ArrayLike = 1) -> Floats:
        """(draws, count): the sum of the values in each bin."""
        from scipy.sparse import csr_array

        amounts = self.weights * np.asarray(values, float)
        by_patient = csr_array((amounts, (bins, self._patient)), shape=(count, self.patients))
        return np.asarray(by_patient @ self._draws).T

    def total(self, values: ArrayLike) -> Floats:
        return np.asarray(self._by_patient(values) @ self._draws)

    def prior(self, among: ArrayLike, share: float = 1, stream: int = 0) -> Floats:
        """(2, draws): the weights of the two added patients, of the usual size in `among`.

        Priors of different `stream` are independent.
        """
        sizes = self._by_patient(among)
        size = sizes @ sizes / sizes.sum() if sizes.any() else 0
        random = np.random.default_rng([1, stream])
        weights = size * random.standard_gamma(PRIOR * share, (2, self._draws.shape[1]))
        weights[:, 0] = 0
        return np.asarray(weights)

    def ratio(self, hits: ArrayLike, among: ArrayLike) -> Floats:
        right, wrong = self.prior(among)
        return divide(self.total(hits) + right, self.total(among) + right + wrong)

    def proportion(self, hits: ArrayLike, among: ArrayLike = True) -> Figure:
        """The share of the observations in `among` that are also in `hits`."""
        hits = np.logical_and(hits, among)
        count, of = (round(float(self._by_patient(part).sum())) for part in (hits, among))
        return {**figure(self.ratio(hits, among)), "count": count, "of": of}

    def difference(self, first: ArrayLike, second: ArrayLike) -> Figure:
        """How much more often `first` holds than `second`, on the same observations."""
        gained = np.asarray(first, float) - np.asarray(second, float)
        return figure(2 * self.ratio((gained + 1) / 2, True) - 1)

    def _by_patient(self, values: ArrayLike) -> Floats:
        amounts = self.weights * np.asarray(values, float)
        return np.bincount(self._patient, amounts, self.patients).astype(float)
