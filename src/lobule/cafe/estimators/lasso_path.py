"""The path of L1 logistic regression, for many subsets of the cases at once.

The objective and the standardisation are glmnet's. Its coordinate descent needs compiled code, so
this takes Newton steps on the few non-zero weights instead, adding and dropping one at a time.
All subsets (the folds of a cross-validation) share each array operation, but each moves on to its
next penalty as soon as it has converged.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from lobule.cafe.arrays import Flags, Indices, Values

_STEPS_PER_PENALTY = 500


class Solutions(NamedTuple):
    """Some subsets, each solved at one penalty."""

    subsets: Indices
    penalties: Indices
    weights: Values  # (subsets, 1 + features): the intercept comes first
    log_odds: Values  # (subsets, cases), for the cases that were left out too


def solve_path(
    standard: Values, positive: Flags, subsets: Flags, penalties: Values, tolerance: float = 1e-3
) -> Iterator[Solutions]:
    """Solve each subset (a row of flags, with both classes in it) at each falling penalty.

    A solution meets the conditions for a minimum to within `tolerance` times its penalty.
    """
    fits = _Fits(standard, positive, subsets)
    pending, reached = np.arange(len(subsets)), np.zeros(len(subsets), np.intp)
    tries = np.zeros_like(reached)
    while len(pending):
        fits.measure()
        solved = fits.violation(penalties[reached]) <= tolerance * penalties[reached]
        if (stuck := ~solved & (tries >= _STEPS_PER_PENALTY)).any():
            warnings.warn("An L1 fit did not converge.", ConvergenceWarning, stacklevel=2)
            solved |= stuck
        if solved.any():
            yield Solutions(
                pending[solved], reached[solved], fits.weights[solved], fits.log_odds[solved]
            )
        reached, tries = reached + solved, np.where(solved, 0, tries + 1)
        if not (going := reached < len(penalties)).all():
            pending, reached, tries = pending[going], reached[going], tries[going]
            solved = solved[going]
            fits.keep(going)
        if len(pending):
            fits.step(penalties[reached], may_add=~solved)


class _Fits:
    """Every array but `columns` and `positive` has a row for each subset."""

    def __init__(self, standard: Values, positive: Flags, subsets: Flags) -> None:
        self.columns = np.vstack([np.ones(len(standard)), standard.T])
        self.positive = positive
        self.shares = subsets / subsets.sum(axis=1, keepdims=True)
        # Scaling each penalty by the subset's own spread equals standardising within the subset.
        variances = self.shares @ self.columns.T**2 - (self.shares @ self.columns.T) ** 2
        self.spreads = np.sqrt(np.where(variances > 1e-12, variances, 1e24))
        self.spreads[:, 0] = 1
        self.weights = np.zeros_like(self.spreads)
        prevalence = self.shares @ positive
        self.weights[:, 0] = np.log(prevalence / (1 - prevalence))
        self.log_odds = self.weights @ self.columns
        self.imbalance: Values = np.zeros(len(subsets))

    def keep(self, rows: Flags) -> None:
        self.shares, self.spreads = self.shares[rows], self.spreads[rows]
        self.weights, self.log_odds = self.weights[rows], self.log_odds[rows]
        self.imbalance = self.imbalance[rows]
        self.measure()

    def measure(self) -> None:
        """Find the likelihood's gradient, and the zero weight along which it is steepest."""
        self.fitted = expit(self.log_odds)
        residuals = self.shares * (self.positive - self.fitted)
        self.gradient = residuals @ self.columns.T / self.spreads
        self.signs = np.sign(self.weights)
        self.signs[:, 0] = 0
        self.free = self.signs != 0
        self.free[:, 0] = True
        waiting = np.abs(self.gradient) * ~self.free
        self.candidate, self.candidate_gradient = waiting.argmax(axis=1), waiting.max(axis=1)

    def violation(self, penalty: Values) -> Values:
        """How far each fit is from the Karush-Kuhn-Tucker conditions."""
        imbalance = np.abs(self.gradient - penalty[:, None] * self.signs) * self.free
        self.imbalance = imbalance.max(axis=1)
        return np.asarray(np.maximum(self.imbalance, self.candidate_gradient - penalty))

    def step(self, penalty: Values, may_add: Flags) -> None:
        adding = np.flatnonzero(may_add & (self.candidate_gradient - penalty > 2 * self.imbalance))
        added = adding, self.candidate[adding]
        self.signs[added], self.free[added] = np.sign(self.gradient[added]), True

        # The free weights of each subset come first; the rest of the width is padding.
        width = self.free.sum(axis=1).max()
        order = np.argsort(~self.free, axis=1, kind="stable")[:, :width]
        chosen = np.arange(len(order))[:, None], order
        free, signs, weights = self.free[chosen], self.signs[chosen], self.weights[chosen]
        descent = (self.gradient[chosen] - penalty[:, None] * signs) * self.spreads[chosen] * free
        columns = self.columns[order]
        hessian = self._hessian(columns, free)
        move = np.linalg.solve(hessian, descent[..., None])[..., 0]

        # A weight added too early heads the wrong way; settle the others first.
        if (early := (weights == 0) & (move * signs < 0)).any():
            rows = early.any(axis=1)
            hessian[rows] += 1e12 * early[rows][:, None] * np.eye(width)
            move[rows] = np.linalg.solve(hessian[rows], descent[rows][..., None])[..., 0]
            move[early] = 0

        shift = (move[:, None] @ columns)[:, 0]
        to_zero = np.full(move.shape, np.inf)
        np.divide(-weights, move, out=to_zero, where=move * signs < 0)
        length = np.minimum(to_zero.min(axis=1), self._safe_length(shift))[:, None]
        self.weights[chosen] = np.where(to_zero <= length, 0, weights + length * move)
        self.log_odds += length * shift

    def _hessian(self, columns: Values, free: Flags) -> Values:
        curvature = self.shares * self.fitted * (1 - self.fitted)
        hessian = (columns * curvature[:, None]) @ columns.transpose(0, 2, 1)
        hessian *= free[:, None] & free[:, :, None]
        diagonal = np.arange(free.shape[1])
        hessian[:, diagonal, diagonal] += 1e-13
        return np.asarray(hessian)

    def _safe_length(self, shift: Values) -> Values:
        """Newton overshoots only if a case nears the boundary, where the loss curves most."""
        nearing = (shift * self.log_odds < 0) & (self.shares > 0)
        excess = np.abs(shift) * nearing / np.maximum(1.5, np.abs(self.log_odds) / 4)
        return np.asarray(1 / excess.max(axis=1, initial=1))
