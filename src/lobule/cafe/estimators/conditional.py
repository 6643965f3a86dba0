"""A forest of conditional inference trees (Hothorn, Hornik and Zeileis 2006), as in R's party.

A node first chooses the feature whose permutation test of independence from the label has the
least p-value, and only then the cut, so features with many distinct values are not favoured.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from lobule.cafe.arrays import Flags, Indices, Values
from lobule.cafe.estimators.base import Patients, TwoClassEstimator, log_odds_from


class Leaf(NamedTuple):
    share: float  # of its cases that are positive


class Split(NamedTuple):
    feature: int
    cut: float  # the greatest value that goes left
    left: int  # indices into the tree, which is a list of nodes
    right: int


Tree = list[Leaf | Split]


class ConditionalForest(TwoClassEstimator):
    """The defaults are those of party's `cforest_unbiased`.

    Each tree sees a `fraction` of the cases, drawn without replacement, and each node tests
    `tried` features. A node is split if its p-value is below `alpha`.
    """

    def __init__(
        self,
        trees: int = 500,
        tried: int = 5,
        fraction: float = 0.632,
        alpha: float = 1.0,
        least_split: int = 20,
        least_leaf: int = 7,
        random_state: int | None = 0,
    ) -> None:
        self.trees = trees
        self.tried = tried
        self.fraction = fraction
        self.alpha = alpha
        self.least_split = least_split
        self.least_leaf = least_leaf
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        size = int(np.ceil(self.fraction * len(values)))
        self.trees_ = [
            self._grow(values, positive, random.permutation(len(values))[:size], random)
            for _ in range(self.trees)
        ]

    def _grow(
        self, values: Values, positive: Flags, sample: Indices, random: np.random.Generator
    ) -> Tree:
        tree: Tree = []
        nodes = [sample]
        for rows in nodes:  # which grows as nodes are split
            if found := self._choose_split(values, rows, positive[rows], random):
                tree.append(Split(*found, left=len(nodes), right=len(nodes) + 1))
                left = values[rows, found[0]] <= found[1]
                nodes += [rows[left], rows[~left]]
            else:
                tree.append(Leaf(float(positive[rows].mean())))
        return tree

    def _choose_split(
        self, values: Values, rows: Indices, positive: Flags, random: np.random.Generator
    ) -> tuple[int, float] | None:
        if len(rows) < self.least_split or positive.all() or not positive.any():
            return None
        features = np.sort(random.permutation(values.shape[1])[: self.tried])
        tried = values[rows[:, None], features]
        statistics = permutation_statistics(tried, positive)
        best = statistics.argmax()
        if statistics[best] <= chdtri(1, self.alpha):
            return None
        cut = _best_cut(tried[:, best], positive, self.least_leaf)
        return None if cut is None else (int(features[best]), cut)

    def _log_odds(self, values: Values) -> Values:
        total = np.zeros(len(values))
        for tree in self.trees_:
            reaching = {0: np.arange(len(values))}
            for index, node in enumerate(tree):
                rows = reaching.pop(index)
                if isinstance(node, Leaf):
                    total[rows] += node.share
                else:
                    left = values[rows, node.feature] <= node.cut
                    reaching[node.left], reaching[node.right] = rows[left], rows[~left]
        return log_odds_from(total / len(self.trees_))


def permutation_statistics(values: Values, positive: Flags) -> Values:
    """Each column's sum over the positive cases, standardised by its exact mean and variance
    over all permutations of the labels (Strasser and Weber 1999), and squared.

    Under independence each is close to chi-squared with one degree of freedom.
    """
    shifted = values - values[0]  # so that a constant column is exactly zero
    centred = shifted - shifted.mean(axis=0)
    count, positives = len(positive), positive.sum()
    variances = (centred**2).sum(axis=0) * positives * (count - positives) / (count * (count - 1))
    return np.asarray((positive @ centred) ** 2 / np.where(variances > 0, variances, np.inf))


def _best_cut(feature: Values, positive: Flags, least_leaf: int) -> float | None:
    """The cut for which the same statistic, of being to its left, is greatest."""
    order = feature.argsort()
    ordered, left = feature[order], np.arange(1, len(feature))
    right = len(feature) - left
    allowed = (ordered[:-1] < ordered[1:]) & (np.minimum(left, right) >= least_leaf)
    excess = (positive[order] - positive.mean()).cumsum()[:-1]
    statistics = np.where(allowed, excess**2 / (left * right), -1)
    return float(ordered[statistics.round(12).argmax()]) if allowed.any() else None
