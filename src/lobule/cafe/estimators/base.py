"""What the estimators share: two classes, scored in log-odds, with patients kept whole."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from lobule.cafe.arrays import Flags, Values, logistic

Patients = NDArray[Any] | None


class TwoClassEstimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses implement `_fit` and `_log_odds`; the second of `classes_` is positive."""

    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each case's patient, whom no inner split then divides."""
        values, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, positive = two_classes(labels)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self._fit(values, positive, None if groups is None else np.asarray(groups), random)
        return self

    def decision_function(self, X: ArrayLike) -> Values:
        check_is_fitted(self)
        return self._log_odds(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_proba(self, X: ArrayLike) -> Values:
        log_odds = self.decision_function(X)
        return logistic(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        raise NotImplementedError

    def _log_odds(self, values: Values) -> Values:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LinearEstimator(TwoClassEstimator):
    """`coef_` and `intercept_` apply to the features in their own units."""

    coef_: Values
    intercept_: float

    def _log_odds(self, values: Values) -> Values:
        return values @ self.coef_ + self.intercept_


def two_classes(labels: ArrayLike) -> tuple[NDArray[Any], Flags]:
    """The two classes in order, and which cases are of the second."""
    check_classification_targets(labels)
    classes, index = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} class(es)."
        )
    return classes, index == 1


def fit_by_patient(estimator: Any, values: Values, labels: ArrayLike, patients: Patients) -> Any:
    """Fit any estimator or pipeline, passing the patients to each step that splits the cases."""
    steps = estimator.steps if isinstance(estimator, Pipeline) else [("", estimator)]
    names = [name for name, step in steps if has_fit_parameter(step, "groups")]
    groups = {f"{name}__groups" if name else "groups": patients for name in names}
    return estimator.fit(values, labels, **groups)


def log_odds_of(estimator: Any, values: Values) -> Values:
    """Unlike probabilities, log-odds do not round to ties when a model is very sure."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(values))
    return log_odds_from(estimator.predict_proba(values)[:, 1])


def log_odds_from(probabilities: Values) -> Values:
    bounded = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(bounded / (1 - bounded)))


def seed_from(random: np.random.Generator) -> int:
    return int(random.integers(2**31 - 1))
