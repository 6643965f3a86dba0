"""How often the 95% intervals of an evaluation hold the true figure, on simulated cohorts.

python benchmarks/interval_coverage.py
"""

import numpy as np
from scipy.stats import norm

from lobule.evaluation.curves import roc
from lobule.evaluation.metrics import balanced_accuracy, kappa
from lobule.evaluation.observations import Observations
from lobule.statistics.intervals import Bootstrap

COHORTS = 400
SHARED = 0.5  # of the variance behind an error, which a patient's slides have in common


def covered(random, patients, slides, accuracy):
    """Whether each interval of one cohort holds the truth; `slides` is the mean for a patient."""
    owner = np.repeat(np.arange(patients), random.geometric(1 / slides, patients))
    labels = (np.arange(patients) % 4)[owner]
    luck = np.sqrt(SHARED) * random.normal(size=patients)[owner]
    luck += np.sqrt(1 - SHARED) * random.normal(size=len(owner))
    wrong = (labels + random.integers(1, 4, len(owner))) % 4
    calls, ones = np.where(luck < norm.ppf(accuracy), labels, wrong), np.ones(len(owner))
    seen = Observations(
        labels, calls, np.eye(4)[calls], np.full(len(owner), "ok"), owner, ones > 0, ones
    )
    scores = luck + np.sqrt(2) * norm.ppf(accuracy) * seen.cancer  # its AUC is `accuracy`
    bootstrap = Bootstrap(owner)
    pairs = [
        (bootstrap.proportion(seen.correct), accuracy),
        (balanced_accuracy(bootstrap, seen), accuracy),
        (kappa(bootstrap, seen), (accuracy - 0.25) / 0.75),
        (roc(bootstrap, scores, seen.cancer, ~seen.cancer)[0], accuracy),
    ]
    return [found["low"] <= truth <= found["high"] for found, truth in pairs]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print("patients  slides each  truth  accuracy  balanced  kappa  AUC")
    for patients, slides in ((12, 1), (12, 10), (60, 1), (60, 4)):
        for truth in (0.7, 0.95):
            runs = [covered(random, patients, slides, truth) for _ in range(COHORTS)]
            shares = "".join(f"{share:9.2f}" for share in np.mean(runs, axis=0))
            print(f"{patients:8} {slides:12} {truth:6}{shares}", flush=True)
