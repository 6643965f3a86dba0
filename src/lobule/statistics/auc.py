"""The area under the ROC curve, with intervals and paired tests by patient.

scikit-learn's `roc_auc_score` gives the same estimate, but is too slow to call for every draw.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats, Mask
from lobule.statistics.intervals import Bootstrap, Interval, Patients, divide, interval

_MOST_RANKS = 2000


def auc(positive: Mask, scores: Floats, patients: Patients) -> Interval:
    """The AUC and its interval; NaN if either class is missing."""
    return interval(auc_draws(Bootstrap(patients), scores, positive, ~positive))


def auc_gain(
    positive: Mask, scores: Floats, baseline: Floats, patients: Patients
) -> tuple[Interval, float]:
    """The AUC of `scores` less that of `baseline`, and its paired, two-sided p-value."""
    # A Bayesian draw leaves no patient out, so one pair put right would seem a certain gain.
    bootstrap = Bootstrap(patients, classical=True)
    gains = auc_draws(bootstrap, scores, positive, ~positive)
    gains -= auc_draws(bootstrap, baseline, positive, ~positive)
    drawn = gains[1:][np.isfinite(gains[1:])]
    tail = min(np.sum(drawn <= 1e-12), np.sum(drawn >= -1e-12))
    return interval(gains), min(1.0, float(2 * (tail + 1) / (len(drawn) + 1)))


def auc_draws(bootstrap: Bootstrap, scores: Floats, positive: Mask, negative: Mask) -> Floats:
    """Draws of the AUC. An observation with a score of NaN, or on neither side, is left out."""
    ranks = ranks_of(scores)
    shares = []
    for stream, side in enumerate((positive, negative)):
        side = side & ~np.isnan(scores)
        counts = bootstrap.binned(ranks, ranks.max(initial=0) + 2, side)
        # The added patients rank below and above everyone.
        counts[:, 0], counts[:, -1] = bootstrap.added_patients(side, 0.5, stream)
        shares.append(divide(counts, counts.sum(axis=1, keepdims=True)))
    positives, negatives = shares
    beaten = negatives.cumsum(axis=1) - negatives / 2
    return np.asarray((positives * beaten).sum(axis=1))


def ranks_of(scores: Floats) -> NDArray[np.intp]:
    """Ranks from 1. Equal scores share one, and so do neighbours if there are over 2,000."""
    thresholds = np.unique(scores[~np.isnan(scores)])
    step = max(1, math.ceil(len(thresholds) / _MOST_RANKS))
    return np.searchsorted(thresholds[::step], scores, side="right")
