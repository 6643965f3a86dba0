"""L1 logistic regression, with its penalty chosen by cross-validation."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from lobule.cafe.arrays import Flags, Indices, Values, originals
from lobule.cafe.estimators.base import LinearEstimator, Patients
from lobule.cafe.estimators.lasso_path import solve_path
from lobule.statistics import deal_folds

_GREATEST_LOSS = -np.log(1e-5)  # glmnet's bound, so that one case cannot choose the penalty
_CASES_AT_ONCE = 8_000  # summed over the folds that are solved together; more overflows the cache


class LassoProblem:
    """The distinct columns, standardised, and glmnet's path of 100 penalties for them."""

    def __init__(self, values: Values, positive: Flags) -> None:
        self._positive, self._original = positive, originals(values)
        self._distinct = np.flatnonzero(self._original == np.arange(values.shape[1]))
        self._centre, self._spread = values.mean(axis=0), values.std(axis=0)
        self.standard = (values - self._centre)[:, self._distinct] / self._spread[self._distinct]
        gradients = np.abs((positive - positive.mean()) @ self.standard) / len(values)
        least = 1e-2 if len(values) < values.shape[1] else 1e-4
        self.penalties: Values = gradients.max(initial=1e-9) * np.geomspace(1, least, 100)

    def solve(self, penalties: Values) -> Iterator[tuple[Values, float]]:
        """The weights, in the features' own units, and the intercept at each falling penalty."""
        everyone = np.ones((1, len(self.standard)), bool)
        for solved in solve_path(self.standard, self._positive, everyone, penalties, 1e-7):
            intercept, standard = solved.weights[0, 0], solved.weights[0, 1:]
            weights = np.zeros(len(self._original))
            for index in np.flatnonzero(standard):
                copies = self._original == self._distinct[index]
                weights[copies] = standard[index] / copies.sum() / self._spread[copies]
            yield weights, float(intercept - self._centre @ weights)


class L1Logistic(LinearEstimator):
    """As R's `cv.glmnet` at `lambda.min`. With several `seeds`, at the median of their choices.

    After fitting, `penalties_` is the path, `losses_` the cross-validated deviance (or 1 - AUC)
    of each seed along it, and `penalty_` the choice. Copies of a column share its weight equally.
    """

    def __init__(
        self,
        criterion: Literal["deviance", "auc"] = "deviance",
        folds: int = 10,
        seeds: int = 1,
        random_state: int | None = 0,
    ) -> None:
        self.criterion = criterion
        self.folds = folds
        self.seeds = seeds
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        problem = LassoProblem(values, positive)
        self.penalties_ = problem.penalties
        folds = [deal_folds(positive, patients, self.folds, random) for _ in range(self.seeds)]
        self.losses_ = self._cross_validate(problem.standard, positive, np.array(folds))
        # Of equal losses the first is taken, which has the fewest features.
        chosen = int(np.quantile(self.losses_.round(12).argmin(axis=1), 0.5, method="lower"))
        self.penalty_ = float(self.penalties_[chosen])
        # Each solution starts the next, so it goes down the path, but in long strides.
        strides = self.penalties_[chosen::-8][::-1]
        self.coef_, self.intercept_ = list(problem.solve(strides))[-1]

    def _cross_validate(self, standard: Values, positive: Flags, folds: Indices) -> Values:
        seeds_at_once = max(1, _CASES_AT_ONCE // (self.folds * len(positive)))
        losses = []
        for start in range(0, len(folds), seeds_at_once):
            batch = folds[start : start + seeds_at_once]
            scores = held_out_log_odds(standard, positive, batch, self.penalties_)
            losses += [self._loss(s, positive, f) for s, f in zip(scores, batch, strict=True)]
        return np.array(losses)

    def _loss(self, log_odds: Values, positive: Flags, folds: Indices) -> Values:
        # glmnet, too, falls back on deviance where a fold is too small to have an AUC.
        if self.criterion == "auc" and len(positive) >= 10 * self.folds:
            tests = [folds == fold for fold in range(self.folds)]
            tests = [test for test in tests if 0 < positive[test].sum() < test.sum()]
            if tests:
                aucs = [_auc(log_odds[:, test], positive[test]) for test in tests]
                return np.asarray(1 - np.average(aucs, axis=0, weights=np.sum(tests, axis=1)))
        losses = np.logaddexp(0, np.where(positive, -log_odds, log_odds))
        return np.asarray(2 * np.minimum(losses, _GREATEST_LOSS).mean(axis=1))


def held_out_log_odds(
    standard: Values, positive: Flags, folds: Indices, penalties: Values
) -> Values:
    """For `folds` of shape (seeds, cases), an array of shape (seeds, penalties, cases)."""
    seed = np.repeat(np.arange(len(folds)), folds.max() + 1)
    training = folds[seed] != np.tile(np.arange(folds.max() + 1), len(folds))[:, None]
    usable = (training & positive).any(axis=1) & (training & ~positive).any(axis=1)
    seed, training = seed[usable], training[usable]
    log_odds = np.zeros((len(folds), len(penalties), len(positive)))
    for solved in solve_path(standard, positive, training, penalties):
        fit, case = np.nonzero(~training[solved.subsets])
        held_out = solved.log_odds[fit, case]
        log_odds[seed[solved.subsets][fit], solved.penalties[fit], case] = held_out
    return log_odds


def _auc(log_odds: Values, positive: Flags) -> Values:
    ranks = rankdata(log_odds, axis=1)[:, positive]
    return np.asarray((ranks.mean(axis=1) - (positive.sum() + 1) / 2) / (~positive).sum())
