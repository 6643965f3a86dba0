"""Active features: those that L1 logistic regression gives a weight."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted, validate_data

from lobule.cafe.arrays import Flags, Values
from lobule.cafe.estimators.base import two_classes
from lobule.cafe.estimators.lasso import L1Logistic, LassoProblem


class ActiveFeatures(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A pipeline step, so that each fold selects from its own training cases.

    The penalty is that of least cross-validated deviance or, given a `count`, the last before
    more features than that are active. If it leaves none, the first to enter is kept, so that
    later steps can run. Copies of an active column are active too, and are counted.
    """

    def __init__(
        self, count: int | None = None, seeds: int = 1, random_state: int | None = 0
    ) -> None:
        self.count = count
        self.seeds = seeds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64)
        positive = two_classes(labels)[1]
        self.coef_: Values = np.zeros(values.shape[1])
        if self.count is None:
            self.lasso_ = L1Logistic(seeds=self.seeds, random_state=self.random_state)
            self.coef_ = self.lasso_.fit(values, positive, groups).coef_
        if not self.coef_.any():
            problem = LassoProblem(values, positive)
            for weights, _ in problem.solve(problem.penalties):
                if self.coef_.any() and np.count_nonzero(weights) > (self.count or 0):
                    break
                self.coef_ = weights
        self.support_: Flags = self.coef_ != 0
        self.support_[0] |= not self.support_.any()  # no column tells anything
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
