"""Figures of the probabilities themselves: ROC curves and calibration."""

from typing import Any

import numpy as np

from lobule.evaluation.intervals import Figure, Resampling, divide, figure
from lobule.geometry import Floats, Mask

_MOST_THRESHOLDS = 2000  # more distinct scores than this are binned by rank
_FEW = 200  # observations, which get five calibration bins instead of ten


def roc(
    resampling: Resampling, scores: Floats, positive: Mask, negative: Mask
) -> tuple[Figure, list[list[float]]]:
    """The area under the curve, and its corners as [1 − specificity, sensitivity]."""
    known = ~np.isnan(scores)
    positive, negative = positive & known, negative & known
    if not positive.any() or not negative.any():
        return figure(np.array([np.nan])), []
    thresholds = np.unique(scores[known])
    thresholds = thresholds[:: -(-len(thresholds) // _MOST_THRESHOLDS)]
    # The first and the last rank are kept for the added patients.
    ranks = np.searchsorted(thresholds, np.where(known, scores, np.inf), side="right")
    sides = []
    for stream, side in enumerate((positive, negative)):
        counts = resampling.binned(ranks, len(thresholds) + 2, side)
        counts[:, 0], counts[:, -1] = resampling.prior(side, 0.5, stream)
        sides.append(counts / counts.sum(axis=1, keepdims=True))
    positives, negatives = sides
    area = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    return figure(area), _corners(negatives[0, ::-1].cumsum(), positives[0, ::-1].cumsum())


def _corners(false: Floats, true: Floats) -> list[list[float]]:
    points = np.unique(np.column_stack([false, true]).round(6), axis=0)
    on_a_straight_run = (points[:-2] == points[2:]).any(axis=1)
    return list(points[np.r_[True, ~on_a_straight_run, True]].tolist())


def calibration(
    resampling: Resampling, claimed: Floats, happened: Mask, among: Mask
) -> dict[str, Any]:
    """How often something happened against the probability that was claimed for it."""
    among = among & ~np.isnan(claimed)
    claimed = np.where(among, claimed, 0)
    count = 5 if resampling.weights[among].sum() < _FEW else 10
    bins = np.clip((claimed * count).astype(int), 0, count - 1)
    counts, claims, events = (
        resampling.binned(bins, count, values) for values in (among, claimed, happened & among)
    )
    gap, (right, wrong) = np.abs(claims - events).sum(axis=1), resampling.prior(among)
    return {
        "error": figure(divide(gap + wrong, counts.sum(axis=1) + right + wrong)),
        "brier": figure(resampling.ratio((claimed - happened) ** 2 * among, among)),
        "bins": [
            {
                "claimed": round(float(claims[0, index] / counts[0, index]), 6),
                "observed": resampling.proportion(happened, among & (bins == index)),
            }
            for index in np.flatnonzero(counts[0])
        ],
    }
