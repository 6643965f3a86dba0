"""Whether one case looks like those of a site."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from lobule.cafe.arrays import Indices, Values
from lobule.statistics import Familiarity

# Added to the variance along every axis: there are usually fewer cases than features.
_RIDGE = 0.3
_AXES = 24
_FAMILIAR_SHARE = 0.95


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Envelope(Stored):
    """A limit on the Mahalanobis distance from a site's centre, over some of the features."""

    columns: list[NonNegativeInt]
    centre: list[float]
    spread: list[PositiveFloat]
    axes: list[list[float]]
    variances: list[NonNegativeFloat]
    limit: NonNegativeFloat

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        widths = {len(self.columns), *map(len, [self.centre, self.spread, *self.axes])}
        if len(widths) > 1 or not self.axes or len(self.axes) != len(self.variances):
            raise ValueError("its arrays differ in size")
        return self

    @cached_property
    def _familiarity(self) -> Familiarity:
        """Along each axis the variance is its own plus the ridge; across them, the ridge alone."""
        axes = np.array(self.axes)
        along = axes.T / np.sqrt(np.array(self.variances) + _RIDGE)
        across = (np.eye(len(self.columns)) - axes.T @ axes) / np.sqrt(_RIDGE)
        whitening = np.hstack([along, across])
        return Familiarity(whitening, centres=np.zeros((1, whitening.shape[1])))

    def standardise(self, case: Values) -> Values:
        return np.asarray((case[self.columns] - self.centre) / self.spread).clip(-1e100, 1e100)

    def distance(self, case: Values) -> float:
        return self._familiarity.distance(self.standardise(case)[None])

    def holds(self, case: Values) -> bool:
        return self.distance(case) <= self.limit


def fit_envelope(
    values: Values, columns: Indices, folds: Indices, least_spread: Values | float = 0
) -> Envelope:
    """The limit admits 95% of the site's own cases, each measured while its fold is left out."""
    distances: list[float] = []
    spread = np.maximum(values.std(axis=0), least_spread)
    least_in_a_fold = np.maximum(spread / 10, least_spread)
    for fold in np.unique(folds):
        envelope = _around(values[folds != fold], columns, least_in_a_fold, limit=0)
        distances += map(envelope.distance, values[folds == fold])
    limit = float(np.quantile(distances, _FAMILIAR_SHARE, method="higher"))
    return _around(values, columns, spread, limit)


def _around(values: Values, columns: Indices, least_spread: Values, limit: float) -> Envelope:
    values = values[:, columns]
    centre = values.mean(axis=0)
    spread = np.maximum(values.std(axis=0), least_spread[columns])
    _, singular, axes = np.linalg.svd((values - centre) / spread, full_matrices=False)
    return Envelope(
        columns=columns.tolist(),
        centre=centre.tolist(),
        spread=spread.tolist(),
        axes=axes[:_AXES].round(4).tolist(),
        variances=(singular[:_AXES] ** 2 / len(values)).tolist(),
        limit=limit,
    )
