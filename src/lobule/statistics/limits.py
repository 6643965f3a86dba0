"""What the known patients promise about new ones, whatever the shape of their scores."""

import numpy as np

from lobule.geometry import Floats


def shows_at_most(share: float, count: int, of: int) -> bool:
    """Whether `count` of `of` patients shows, with 95% confidence, a rate of at most `share`."""
    from scipy.stats import binom

    return bool(binom.cdf(count, of, share) <= 0.05)


def lower_limit(scores: Floats, weights: Floats, share: float) -> tuple[float, float]:
    """A score that at most `share` of new patients fall below, and the share that is promised.

    Each patient's weights add up to 1. With n patients, 1 / (n + 1) is the best promise there is.
    """
    order, patients = np.argsort(scores), weights.sum()
    share = max(share, 1 / (patients + 1))
    below = np.cumsum(weights[order]) - weights[order]
    index = np.searchsorted(below, share * (patients + 1) - 1 + 1e-9, side="right") - 1
    return float(scores[order[max(index, 0)]]), float(np.ceil(share * 100 - 1e-9) / 100)
