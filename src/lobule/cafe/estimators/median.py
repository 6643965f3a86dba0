"""The paper's variance reduction."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from lobule.cafe.arrays import Flags, Values
from lobule.cafe.defaults import SEEDS
from lobule.cafe.estimators.base import (
    Patients,
    TwoClassEstimator,
    fit_by_patient,
    log_odds_of,
    seed_from,
)
from lobule.cafe.parallel import in_parallel
from lobule.progress import Progress, silent


class MedianOverSeeds(TwoClassEstimator):
    """The median prediction of an estimator or pipeline, fitted once for each seed."""

    def __init__(
        self,
        estimator: Any,
        seeds: int = SEEDS,
        n_jobs: int | None = 1,
        progress: Progress = silent,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.seeds = seeds
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        names = [name for name in self.estimator.get_params() if name.endswith("random_state")]
        seeded = (
            clone(self.estimator).set_params(**{name: seed_from(random) for name in names})
            for _ in range(self.seeds)
        )
        fits = [partial(fit_by_patient, copy, values, positive, patients) for copy in seeded]
        self.estimators_ = in_parallel(fits, "Fitting each seed", self.n_jobs, self.progress)

    def _log_odds(self, values: Values) -> Values:
        return np.asarray(np.median([log_odds_of(e, values) for e in self.estimators_], axis=0))
