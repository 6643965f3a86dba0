"""The two models that scikit-learn already has, with the paper's settings."""

import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lobule.cafe.arrays import Flags, Values
from lobule.cafe.estimators.base import Patients, TwoClassEstimator, log_odds_of, seed_from


class RandomForest(TwoClassEstimator):
    """The share of fully grown trees that vote for a class. The paper has 10,000 trees."""

    def __init__(self, trees: int = 500, random_state: int | None = 0) -> None:
        self.trees = trees
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        forest = RandomForestClassifier(self.trees, random_state=seed_from(random))
        # Its trees do not split values within 1e-7, and some features are smaller than that.
        self.pipeline_ = make_pipeline(StandardScaler(), forest).fit(values, positive)

    def _log_odds(self, values: Values) -> Values:
        return log_odds_of(self.pipeline_, values)


class MultilayerPerceptron(TwoClassEstimator):
    """One hidden layer of logistic units, on standardised features."""

    def __init__(self, units: int = 30, decay: float = 0.1, random_state: int | None = 0) -> None:
        self.units = units
        self.decay = decay
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        network = MLPClassifier(
            (self.units,),
            activation="logistic",
            solver="lbfgs",
            alpha=self.decay,
            max_iter=100,
            random_state=seed_from(random),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the limit on steps is meant
            self.pipeline_ = make_pipeline(StandardScaler(), network).fit(values, positive)

    def _log_odds(self, values: Values) -> Values:
        return log_odds_of(self.pipeline_, values)
