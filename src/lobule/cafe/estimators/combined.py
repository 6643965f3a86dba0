"""CAFE: two logistic regressions on the active features, combined."""

import numpy as np

from lobule.cafe.arrays import Flags, Values
from lobule.cafe.defaults import ACTIVE_FEATURES, SEEDS
from lobule.cafe.estimators.active import ActiveFeatures
from lobule.cafe.estimators.base import LinearEstimator, Patients, seed_from
from lobule.cafe.estimators.early_stopping import EarlyStoppingLogistic
from lobule.cafe.estimators.lasso import L1Logistic

_CASES_FOR_A_FEATURE = 3  # the paper's count, chosen for 116 cases, would overfit 50


class Cafe(LinearEstimator):
    """Selects active features, fits both regressions to them, and averages their log-odds.

    The paper instead rescales each member over the whole test cohort, which cannot score one
    patient. `active` is the `count` of `ActiveFeatures`, by default the paper's. Each step
    steadies its own random choices over `seeds` seeds.
    """

    def __init__(
        self, active: int | None = ACTIVE_FEATURES, seeds: int = SEEDS, random_state: int | None = 0
    ) -> None:
        self.active = active
        self.seeds = seeds
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        count = self.active and min(self.active, len(values) // _CASES_FOR_A_FEATURE)
        selector = ActiveFeatures(count, self.seeds, seed_from(random))
        self.support_ = selector.fit(values, positive, patients).support_
        members = [
            L1Logistic("auc", seeds=self.seeds, random_state=seed_from(random)),
            EarlyStoppingLogistic(seeds=self.seeds, random_state=seed_from(random)),
        ]
        self.members_ = [m.fit(values[:, self.support_], positive, patients) for m in members]
        self.coef_ = np.zeros(values.shape[1])
        self.coef_[self.support_] = np.mean([member.coef_ for member in members], axis=0)
        self.intercept_ = float(np.mean([member.intercept_ for member in members]))
