"""Fitting every model to many splits of the cases, and taking each case's median prediction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lobule.cafe import defaults, estimators
from lobule.cafe.arrays import Flags, Values
from lobule.cafe.cases import Cases
from lobule.cafe.estimators.base import TwoClassEstimator
from lobule.cafe.folds import cross_validation_folds
from lobule.cafe.parallel import in_parallel
from lobule.progress import Progress
from lobule.statistics import Interval, auc, auc_gain

C_SCORE, V_SCORE, SWITCHED = "C-score", "V-score", "Switched V-score"
TITLES = {
    "l1": "L1 logistic regression",
    "early-stopping": "Early-stopping regression",
    "cafe": "CAFE",
    "random-forest": "Random forest",
    "cnn": "Convolutional network",
    "conditional-forest": "Conditional inference forest",
    "mlp": "Multilayer perceptron",
}


class Entry(NamedTuple):
    """A model, and the features that it is given."""

    model: str
    features: str


DONG = Entry("l1", "all")
AS_TRAINED = Entry("cafe", f"{defaults.ACTIVE_FEATURES} active")  # as `lobule cafe train` fits it


@dataclass(frozen=True)
class Effort:
    seeds: int = defaults.SEEDS  # for each V-score
    repeats: int = defaults.REPEATS  # of the C-score's cross-validation, each with its own seed
    trees: int = defaults.TREES  # for each seed
    jobs: int | None = None


class Trial(NamedTuple):
    """One seed of one score: each fold's training cases, and the cases that they score."""

    score: str
    seed: int
    splits: list[tuple[Flags, Flags]]
    active: int | None = None  # the count of active features, if it is not cross-validated


@dataclass(frozen=True)
class Scored:
    """The outcome of every trial of one score."""

    cases: Cases  # those that were scored
    by_seed: dict[Entry, Values]  # log-odds, of shape (seeds, cases)
    selections: Values  # L1 weights, of shape (fits, features)

    def median(self, entry: Entry) -> Values:
        return np.asarray(np.median(self.by_seed[entry], axis=0))

    def auc(self, entry: Entry) -> Interval:
        return auc(self.cases.positive, self.median(entry), self.cases.patients)

    def gain(self, entry: Entry) -> tuple[Interval, float]:
        """The gain in AUC over Dong et al.'s model, and its p-value."""
        cases = self.cases
        return auc_gain(cases.positive, self.median(entry), self.median(DONG), cases.patients)


def cross_validation(cases: Cases, repeats: int) -> list[Trial]:
    trials = []
    for seed in range(repeats):
        folds = cross_validation_folds(cases, np.random.default_rng(seed))
        trials.append(Trial(C_SCORE, seed, [(folds != f, folds == f) for f in np.unique(folds)]))
    return trials


def held_out(
    score: str, training: Flags, test: Flags, seeds: int, active: int | None = None
) -> list[Trial]:
    return [Trial(score, seed, [(training, test)], active) for seed in range(seeds)]


def run_trials(
    cases: Cases, trials: list[Trial], models: Sequence[str], effort: Effort, progress: Progress
) -> dict[str, Scored]:
    fits = [
        partial(_fit_split, cases, *split, trial, models, effort.trees)
        for trial in trials
        for split in trial.splits
    ]
    outcomes = iter(in_parallel(fits, "Fitting the models", effort.jobs, progress))
    scored = {}
    for score in dict.fromkeys(trial.score for trial in trials):
        own = [trial for trial in trials if trial.score == score]
        by_seed: dict[Entry, Values] = defaultdict(partial(np.zeros, (len(own), len(cases))))
        selections, tested = [], np.zeros(len(cases), bool)
        for index, trial in enumerate(own):
            for (_, test), (predictions, selection) in zip(trial.splits, outcomes, strict=False):
                tested |= test
                selections.append(selection)
                for entry, log_odds in predictions.items():
                    by_seed[entry][index, test] = log_odds
        scored[score] = Scored(
            cases=cases.subset(tested),
            by_seed={entry: log_odds[:, tested] for entry, log_odds in by_seed.items()},
            selections=np.array(selections),
        )
    return scored


def _fit_split(
    cases: Cases, training: Flags, test: Flags, trial: Trial, models: Sequence[str], trees: int
) -> tuple[dict[Entry, Values], Values]:
    """Each model's log-odds for the test cases, and the weights that selected the features."""
    known, unknown = cases.subset(training), cases.values[test]

    def predict(estimator: TwoClassEstimator, columns: Flags | slice = slice(None)) -> Values:
        estimator.fit(known.values[:, columns], known.positive, known.patients)
        return estimator.decision_function(unknown[:, columns])

    selector = estimators.ActiveFeatures(trial.active, random_state=trial.seed)
    selector.fit(known.values, known.positive, known.patients)
    predictions = {}
    if trial.active is None:  # the selection has just fitted Dong et al.'s model
        predictions[DONG] = selector.lasso_.decision_function(unknown)
    for model in models:
        for features, columns in (("all", slice(None)), ("active", selector.support_)):
            if (entry := Entry(model, features)) in predictions:
                continue
            if model == "cafe":
                members = [predictions[Entry(m, features)] for m in ("l1", "early-stopping")]
                predictions[entry] = np.mean(members, axis=0)
            else:
                predictions[entry] = predict(_estimator(entry, trees, trial.seed), columns)
        if model == "cafe":
            predictions[AS_TRAINED] = predict(estimators.Cafe(seeds=1, random_state=trial.seed))
    return predictions, selector.coef_


def _estimator(entry: Entry, trees: int, seed: int) -> TwoClassEstimator:
    estimator: TwoClassEstimator = {
        "l1": estimators.L1Logistic("deviance" if entry == DONG else "auc"),
        "early-stopping": estimators.EarlyStoppingLogistic(),
        "random-forest": estimators.RandomForest(trees),
        "cnn": estimators.ConvolutionalNetwork(),
        "conditional-forest": estimators.ConditionalForest(trees),
        "mlp": estimators.MultilayerPerceptron(),
    }[entry.model]
    estimator.random_state = seed
    return estimator
