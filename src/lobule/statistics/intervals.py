"""95% intervals in which the patient, not the slide or the patch, is the unit.

They come from a Bayesian bootstrap: each draw weights the patients at random. Half a patient who
is all right and half who is all wrong are added, so a run without errors still has an interval.
With one slide a patient, that is Jeffreys' interval for a proportion.

An array of *draws* holds a figure's estimate first, and then its value under each draw.
"""

from collections.abc import Sequence
from typing import NamedTuple, NotRequired

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import TypedDict  # pydantic cannot check Python 3.11's own

from lobule.geometry import Floats

_DRAWS, _FEWEST_DRAWS, _MOST_WEIGHTS = 2000, 200, 10_000_000
_ADDED_PATIENTS = 0.5  # at each extreme

Patients = Sequence[object] | ArrayLike  # a name or a number for each observation


class Interval(NamedTuple):
    """An estimate and its 95% limits; all NaN where the cases cannot give the figure."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f} to {self.high:.2f})"


class Figure(TypedDict):
    """An interval as it is stored in JSON; all None where the cases cannot give the figure."""

    value: float | None
    low: float | None
    high: float | None
    count: NotRequired[int]  # a proportion's two numbers
    of: NotRequired[int]


def interval(draws: Floats) -> Interval:
    """The estimate, and the middle 95% of the draws, widened if need be to hold the estimate."""
    value = float(draws[0])
    if not np.isfinite(value):
        return Interval(np.nan, np.nan, np.nan)
    low, high = np.nanquantile(draws[1:], [0.025, 0.975]).tolist()
    return Interval(value, min(low, value), max(high, value))


def figure(draws: Floats | None) -> Figure:
    """The interval of the draws, for JSON. None gives a figure that is not defined."""
    if draws is None or not np.isfinite(draws[0]):
        return Figure(value=None, low=None, high=None)
    value, low, high = (round(number, 6) for number in interval(draws))
    return Figure(value=value, low=low, high=high)


def proportion(count: int, of: int) -> Figure:
    """`count` of `of` independent cases, with Jeffreys' interval."""
    from scipy.stats import beta

    if not of:
        return {**figure(None), "count": count, "of": of}
    limits = beta.ppf([0.025, 0.975], count + _ADDED_PATIENTS, of - count + _ADDED_PATIENTS)
    value = count / of
    low, high = min(float(limits[0]), value), max(float(limits[1]), value)
    return Figure(value=value, low=low, high=high, count=count, of=of)


def divide(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


class Bootstrap:
    """Sums over observations, as they are and under each seeded draw of the patients' weights.

    `weights` says how many each observation stands for. A `classical` bootstrap draws whole
    patients with replacement, and adds none.
    """

    def __init__(
        self, patients: Patients, weights: Floats | None = None, *, classical: bool = False
    ) -> None:
        names, self._patient = np.unique(np.asarray(patients), return_inverse=True)
        self.patients = len(names)
        self.weights = np.ones(len(self._patient)) if weights is None else weights
        self._added = 0 if classical else _ADDED_PATIENTS
        draws = 1 + int(np.clip(_MOST_WEIGHTS // max(self.patients, 1), _FEWEST_DRAWS, _DRAWS))
        random = np.random.default_rng(0)
        self._draws: NDArray[np.number]
        if classical:
            chances = np.full(self.patients, 1 / self.patients)
            self._draws = random.multinomial(self.patients, chances, draws).T
        else:
            self._draws = random.standard_exponential((self.patients, draws))
        self._draws[:, 0] = 1

    def total(self, values: ArrayLike) -> Floats:
        """Draws of the sum of the values."""
        return np.asarray(self._by_patient(values) @ self._draws)

    def binned(self, bins: NDArray[np.integer], count: int, values: ArrayLike = 1) -> Floats:
        """Draws of the sum of the values in each bin, of shape (draws, count)."""
        from scipy.sparse import csr_array

        amounts = self.weights * np.asarray(values, float)
        by_patient = csr_array((amounts, (bins, self._patient)), shape=(count, self.patients))
        return np.asarray(by_patient @ self._draws).T

    def added_patients(self, among: ArrayLike, share: float = 1, stream: int = 0) -> Floats:
        """The weights of the two added patients, of shape (2, draws).

        Each is of the usual size in `among`. Those of different `stream` are independent.
        """
        sizes = self._by_patient(among)
        usual_size = sizes @ sizes / sizes.sum() if sizes.any() else 0
        random = np.random.default_rng([1, stream])
        weights = usual_size * random.standard_gamma(self._added * share, (2, self._draws.shape[1]))
        weights[:, 0] = 0
        return np.asarray(weights)

    def ratio(self, part: ArrayLike, whole: ArrayLike) -> Floats:
        """Draws of one sum over another, for a figure that lies between 0 and 1."""
        right, wrong = self.added_patients(whole)
        return divide(self.total(part) + right, self.total(whole) + right + wrong)

    def proportion(self, hits: ArrayLike, among: ArrayLike = True) -> Figure:
        """The share of the observations in `among` that are also in `hits`."""
        hits = np.logical_and(hits, among)
        count = round(float(self._by_patient(hits).sum()))
        of = round(float(self._by_patient(among).sum()))
        return {**figure(self.ratio(hits, among)), "count": count, "of": of}

    def difference(self, first: ArrayLike, second: ArrayLike) -> Figure:
        """How much more often `first` holds than `second`, on the same observations."""
        gained = np.asarray(first, float) - np.asarray(second, float)
        return figure(2 * self.ratio((gained + 1) / 2, True) - 1)

    def _by_patient(self, values: ArrayLike) -> Floats:
        amounts = self.weights * np.asarray(values, float)
        return np.bincount(self._patient, amounts, self.patients).astype(float)
