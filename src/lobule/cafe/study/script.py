"""The authors' validation, step for step. It looks at the whole test cohort, twice."""

from typing import NamedTuple

import numpy as np

from lobule.cafe.arrays import Flags, Values, logistic
from lobule.cafe.cases import Cases
from lobule.cafe.estimators import EarlyStoppingLogistic, L1Logistic

MGH_CASES = 116  # the first rows; the rest are from BIDMC
_LEARNED_CASES = 85  # the rest of MGH decides when to stop


class ScriptScores(NamedTuple):
    """For each BIDMC case; higher means DCIS."""

    l1: Values
    early_stopping: Values
    cafe: Values


def run_script(cases: Cases, active: Flags, seeds: int) -> ScriptScores:
    values, row = cases.values[:, active], np.arange(MGH_CASES)
    mgh, bidmc = values[:MGH_CASES], values[MGH_CASES:]
    positive = cases.positive[:MGH_CASES]
    l1 = L1Logistic("auc", seeds=seeds).fit(mgh, positive).decision_function(bidmc)

    scaled = (values - values.min(axis=0)) / np.ptp(values, axis=0)  # over both hospitals
    (weights,) = EarlyStoppingLogistic("errors").descend(
        scaled[:MGH_CASES], positive, row[None, :_LEARNED_CASES], row[None] >= _LEARNED_CASES
    )
    early_stopping = weights[0] + scaled[MGH_CASES:] @ weights[1:]
    return ScriptScores(l1, early_stopping, combine_over_cohort(l1, early_stopping))


def combine_over_cohort(*members: Values) -> Values:
    """Each member's probability of UDH, less its minimum and over its median, summed."""
    shifted = [udh - udh.min() for udh in (logistic(-log_odds) for log_odds in members)]
    return np.asarray(-np.sum([udh / np.median(udh) for udh in shifted], axis=0))
