"""Whether tissue is of another organ, which the four diagnoses say nothing about."""

from dataclasses import dataclass

import numpy as np

from lobule.geometry import Floats

# Fat and stroma are alike in all organs, so the answer rests on the most foreign patches.
FOREIGN_QUANTILE = 0.75


@dataclass(frozen=True)
class OrganCheck:
    weights: Floats  # of a logistic regression on a patch's embedding, with the intercept last

    def score(self, embeddings: Floats) -> float:
        """Above 0 if a slide with these patches is of another organ."""
        log_odds = embeddings @ self.weights[:-1] + self.weights[-1]
        return float(np.quantile(log_odds, FOREIGN_QUANTILE))

    def accepting(self, score: float) -> "OrganCheck":
        """The check that passes every slide of up to this score."""
        return OrganCheck(np.append(self.weights[:-1], self.weights[-1] - score))
