"""The pixels of all nuclei in one list, so that each measure is a few array operations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats

Labels = NDArray[np.int32]  # 0 outside nuclei, and one number for each nucleus
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class NuclearPixels:
    """Nucleus after nucleus in the order of their numbers, each row by row."""

    rows: Indices
    columns: Indices
    nucleus: Indices  # counted from 0, with no gaps
    numbers: Indices  # each nucleus's number in the labels
    sizes: Indices

    @classmethod
    def of(cls, labels: NDArray[Any]) -> Self:
        places = np.flatnonzero(labels > 0)
        owners = labels.ravel()[places]
        numbers, sizes = np.unique(owners, return_counts=True)
        rows, columns = np.divmod(places[np.argsort(owners, kind="stable")], labels.shape[1])
        return cls(rows, columns, np.repeat(np.arange(len(sizes)), sizes), numbers, sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def boxes(self) -> Indices:
        """(nuclei, 4): left, top, and just past the right and bottom."""
        lows = [self.least(self.columns), self.least(self.rows)]
        return np.column_stack([*lows, self.most(self.columns) + 1, self.most(self.rows) + 1])

    def mean(self, values: NDArray[Any]) -> Floats:
        return np.asarray(np.add.reduceat(values, self.starts, dtype=np.float64) / self.sizes)

    def least(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.minimum.reduceat(values, self.starts)

    def most(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each nucleus to one for each pixel."""
        return np.repeat(values, self.sizes)


def ratio(numerator: Floats, denominator: NDArray[Any]) -> Floats:
    """NaN, which leaves a nucleus out of a feature, where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 1e-12, denominator, np.nan))
