"""Logistic regression by gradient descent, stopped when held-out cases no longer improve."""

from typing import Literal

import numpy as np
from scipy.special import expit

from lobule.cafe.arrays import Flags, Indices, Values, varies
from lobule.cafe.estimators.base import LinearEstimator, Patients
from lobule.statistics import deal_folds


class EarlyStoppingLogistic(LinearEstimator):
    """Radiya-Dixit et al.'s settings, with features scaled to 0-1 over the training cases alone.

    A random quarter of the training patients decides when to stop, so the size of the test set
    plays no part. With several `seeds`, each draws its own quarter and the weights are averaged.
    The paper stops on the count of `errors`, which a few dozen cases measure too coarsely.
    """

    def __init__(
        self,
        criterion: Literal["loss", "errors"] = "loss",
        rate: float = 0.3,
        batch_size: int = 17,
        patience: int = 5000,
        seeds: int = 1,
        random_state: int | None = 0,
    ) -> None:
        self.criterion = criterion
        self.rate = rate
        self.batch_size = batch_size
        self.patience = patience
        self.seeds = seeds
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        least = values.min(axis=0)
        span = np.where(varies(values), np.ptp(values, axis=0), np.inf)
        held = [deal_folds(positive, patients, 4, random) == 0 for _ in range(self.seeds)]
        # Splits differ a little in size; repeating a few cases lets them share each step.
        training = _stacked([random.permutation(np.flatnonzero(~h | h.all())) for h in held])
        validation = np.array(held)
        weights = self.descend((values - least) / span, positive, training, validation).mean(axis=0)
        self.coef_ = weights[1:] / span
        self.intercept_ = float(weights[0] - least @ self.coef_)

    def descend(
        self, scaled: Values, positive: Flags, training: Indices, validation: Flags
    ) -> Values:
        """For each split, the weights (intercept first) after the pass that validates best.

        A row of `training` lists a split's cases in the order that they are learned, and a row
        of `validation` flags the cases that judge it.
        """
        columns = np.column_stack([np.ones(len(scaled)), scaled])
        batches = np.array_split(training, max(1, training.shape[1] // self.batch_size), axis=1)
        # A softmax with two outputs that start at zero is a logistic curve at twice the rate.
        steps = [(columns[b], positive[b, None] * 1.0, 2 * self.rate / b.shape[1]) for b in batches]
        against = columns.T * np.where(positive, -1, 1)
        weights = np.zeros((len(training), columns.shape[1], 1))
        best, least = weights.copy(), np.full(len(training), np.inf)
        deadline, done = np.full(len(training), self.patience), 0
        while (running := (done < deadline) & (least > 0)).any() and done < 4 * self.patience:
            for cases, truth, rate in steps:
                weights += cases.mT @ (rate * (truth - expit(cases @ weights)))
            done += len(steps)
            wrongness = weights[..., 0] @ against
            costs = wrongness > 0 if self.criterion == "errors" else np.logaddexp(0, wrongness)
            cost = (costs * validation).sum(axis=1)
            deadline[running & (cost < 0.995 * least)] = max(self.patience, 2 * done)
            better = running & (cost < least)
            best[better], least[better] = weights[better], cost[better]
        return best[..., 0]


def _stacked(orders: list[Indices]) -> Indices:
    return np.array([np.resize(order, max(map(len, orders))) for order in orders])
