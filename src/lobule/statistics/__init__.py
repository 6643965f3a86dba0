"""Intervals, AUC, folds and limits, with the patient as the unit. It knows nothing of slides."""

from lobule.statistics.auc import auc, auc_draws, auc_gain
from lobule.statistics.familiarity import Familiarity
from lobule.statistics.folds import deal_folds, share_out
from lobule.statistics.intervals import Bootstrap, Figure, Interval, figure, interval, proportion
from lobule.statistics.limits import lower_limit, shows_at_most

__all__ = [
    "Bootstrap",
    "Familiarity",
    "Figure",
    "Interval",
    "auc",
    "auc_draws",
    "auc_gain",
    "deal_folds",
    "figure",
    "interval",
    "lower_limit",
    "proportion",
    "share_out",
    "shows_at_most",
]
