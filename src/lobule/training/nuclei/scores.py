"""How well nuclei were found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from lobule.geometry import Floats


def aggregated_jaccard(truth: NDArray[Any], found: NDArray[Any]) -> float:
    """The AJI of Kumar et al. 2017 between two label masks."""
    true_numbers, found_numbers = truth.ravel().astype(int), found.ravel().astype(int)
    shape = (true_numbers.max() + 1, max(found_numbers.max(), 1) + 1)
    pairs = np.ravel_multi_index((true_numbers, found_numbers), shape)
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    true_sizes, found_sizes, shared = counts.sum(axis=1)[1:], counts.sum(axis=0)[1:], counts[1:, 1:]
    unions = true_sizes[:, None] + found_sizes - shared
    best, met = (shared / unions.clip(1)).argmax(axis=1), shared.any(axis=1)
    unmatched = true_sizes[~met].sum() + np.delete(found_sizes, best[met]).sum()
    return float(shared[met, best[met]].sum() / (unions[met, best[met]].sum() + unmatched))


def count_matches(marked: Floats, found: Floats, radius: float) -> int:
    """The most pairs of a marked and a found centre, each used once, within the radius."""
    near = cdist(marked, found) <= radius
    return int(near[linear_sum_assignment(near, maximize=True)].sum())
