"""Figures of the probabilities themselves: ROC curves and calibration."""

import numpy as np

from lobule.evaluation.records import CalibrationScores
from lobule.geometry import Floats, Mask
from lobule.statistics.auc import auc_draws, ranks_of
from lobule.statistics.intervals import Bootstrap, Figure, divide, figure

_FEW = 200  # observations, which get five calibration bins instead of ten


def roc(
    bootstrap: Bootstrap, scores: Floats, positive: Mask, negative: Mask
) -> tuple[Figure, list[list[float]]]:
    """The area under the curve, and its corners as [1 − specificity, sensitivity]."""
    from sklearn.metrics import roc_curve

    area = figure(auc_draws(bootstrap, scores, positive, negative))
    if area["value"] is None:
        return area, []
    among = (positive | negative) & ~np.isnan(scores)
    false, true, _ = roc_curve(
        positive[among], ranks_of(scores)[among], sample_weight=bootstrap.weights[among]
    )
    points = np.column_stack([false, true]).round(6)
    on_a_straight_run = (points[:-2] == points[2:]).any(axis=1)
    return area, points[np.r_[True, ~on_a_straight_run, True]].tolist()


def calibration(
    bootstrap: Bootstrap, claimed: Floats, happened: Mask, among: Mask
) -> CalibrationScores:
    """How often something happened against the probability that was claimed for it."""
    among = among & ~np.isnan(claimed)
    claimed = np.where(among, claimed, 0)
    count = 5 if bootstrap.weights[among].sum() < _FEW else 10
    bins = np.clip((claimed * count).astype(int), 0, count - 1)
    counts, claims, events = (
        bootstrap.binned(bins, count, values) for values in (among, claimed, happened & among)
    )
    gap = np.abs(claims - events).sum(axis=1)
    right, wrong = bootstrap.added_patients(among)
    return {
        "error": figure(divide(gap + wrong, counts.sum(axis=1) + right + wrong)),
        "brier": figure(bootstrap.ratio((claimed - happened) ** 2 * among, among)),
        "bins": [
            {
                "claimed": round(float(claims[0, index] / counts[0, index]), 6),
                "observed": bootstrap.proportion(happened, among & (bins == index)),
            }
            for index in np.flatnonzero(counts[0])
        ],
    }
