"""The arrays that CAFE passes around: a row for each case, a column for each feature."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


def logistic(log_odds: Values) -> Values:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def varies(values: Values) -> Flags:
    """Which columns differ between cases by more than rounding."""
    return np.asarray(np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0))


def originals(values: Values) -> Indices:
    """For each column, the first that it copies up to unit and offset; -1 if it is constant."""
    first = np.full(values.shape[1], -1)
    columns = np.flatnonzero(varies(values))
    varying = values[:, columns]
    standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    # Copies have equal projections, so sorting brings them together without comparing all pairs.
    projections = np.random.default_rng(0).normal(size=len(values)) @ standard
    order = np.argsort(projections)
    breaks = np.flatnonzero(np.diff(projections[order]) > 1e-5 * np.sqrt(len(values))) + 1
    for alike in map(np.sort, np.split(order, breaks)):
        while len(alike):
            same = np.abs(standard[:, alike] - standard[:, alike[:1]]).max(axis=0) < 1e-6
            first[columns[alike[same]]] = columns[alike[0]]
            alike = alike[~same]
    return first
