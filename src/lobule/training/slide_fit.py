"""Fitting stage two to the features of out-of-fold heatmaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost
from scipy.optimize import minimize
from scipy.special import expit

from lobule.geometry import Floats
from lobule.heatmap.foci import NEIGHBOURHOODS, QUESTIONS
from lobule.model.slide_stage import SlideStage, base_margins
from lobule.model.trees import Trees
from lobule.patches.head import softmax
from lobule.training.targets import AGREES, Targets, balanced

PAPER_FEATURES = 72
PAPER_TREES = {"eta": 0.1, "max_depth": 3, "min_child_weight": 0.1}, 100
# The ladder does most of the work; trees that are free to do more learn the cohort by heart.
CORRECTING_TREES = {"eta": 0.05, "max_depth": 2, "min_child_weight": 5, "lambda": 100}, 15
# Left free, the ladder learns the biases of the folds' networks, which the last one lacks.
PULL_TO_PRIOR = 300.0
PRIOR_SLOPES = (0.45, 0.4, 0.15)  # for each neighbourhood
# Most false foci look like DCIS or a benign lesion, and invasion is the worst to miss.
PRIOR_ALLOWANCES = {"lesion": 0.6, "cancer": 0.45, "invasion": 0.13}


class Row(NamedTuple):
    features: dict[str, float]
    target: int
    weight: float


def fit_slide_stage(rows: Sequence[Row], as_in_paper: bool = False) -> SlideStage:
    names = tuple(rows[0].features)[: PAPER_FEATURES if as_in_paper else None]
    values = np.array([[row.features[name] for name in names] for row in rows])
    targets, weights = np.array([row.target for row in rows]), np.array([r.weight for r in rows])
    weights = balanced(targets, weights) * weights.sum()
    ladder = None if as_in_paper else _fit_ladder(names, values, targets, weights)
    margins = base_margins(values, ladder)
    # A `malignant` slide is shared between DCIS and invasive as the ladder would share it.
    shares = AGREES[targets] * (softmax(margins) + 1e-6)
    shares *= (weights / shares.sum(axis=1))[:, None]
    kept, diagnoses = np.nonzero(shares)
    table = xgboost.DMatrix(
        values[kept], diagnoses, weight=shares[kept, diagnoses], base_margin=margins[kept]
    )
    settings, rounds = PAPER_TREES if as_in_paper else CORRECTING_TREES
    fixed = {"objective": "multi:softprob", "num_class": 4, "base_score": 0.0, "nthread": 1}
    booster = xgboost.train(settings | fixed | {"max_bin": 64}, table, rounds)
    return SlideStage(names, ladder, Trees(booster.save_raw("json").decode()))


def _fit_ladder(names: Sequence[str], values: Floats, targets: Targets, weights: Floats) -> Floats:
    ladder = np.zeros((len(names) + 1, len(QUESTIONS)))
    for step, question in enumerate(QUESTIONS):
        # A question is put only to the slides that the graver questions have let pass.
        yes = AGREES[targets, step + 1 :].sum(axis=1) == AGREES[targets].sum(axis=1)
        no = ~AGREES[targets, step + 1 :].any(axis=1)
        asked = no | (yes & AGREES[targets, step + 1])
        used = [names.index(f"{question}_{size}_focus") for size in NEIGHBOURHOODS]
        used += [names.index(f"{question}_allowance"), len(names)]
        inputs = np.column_stack([values, np.ones(len(values))])[np.ix_(asked, used)]
        prior = np.array([*PRIOR_SLOPES, -PRIOR_ALLOWANCES[question], 0])
        ladder[used, step] = _fit_question(inputs, yes[asked], weights[asked], prior)
    return ladder


def _fit_question(inputs: Floats, yes: Floats, weights: Floats, prior: Floats) -> Floats:
    """Logistic regression in which more evidence of a lesion can never count against it.

    With few slides it stays near the network's own odds for a field.
    """

    def loss(slopes: Floats) -> tuple[float, Floats]:
        odds, pull = inputs @ slopes, PULL_TO_PRIOR * (slopes - prior)
        value = weights @ (np.logaddexp(0, odds) - yes * odds) + pull @ (slopes - prior) / 2
        return float(value), (weights * (expit(odds) - yes)) @ inputs + pull

    bounds = [(0, None)] * len(NEIGHBOURHOODS) + [(None, 0), (None, None)]
    return np.asarray(minimize(loss, prior, jac=True, bounds=bounds).x)
