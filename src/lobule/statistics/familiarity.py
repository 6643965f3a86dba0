"""How far a slide's patches, or a case's features, lie from what a model was trained on."""

from dataclasses import dataclass

import numpy as np

from lobule.geometry import Floats


@dataclass(frozen=True)
class Familiarity:
    whitening: Floats  # (width, directions)
    centres: Floats  # (kinds of tissue, directions), already whitened

    def distance(self, embeddings: Floats) -> float:
        """The median row's Mahalanobis distance to its nearest centre."""
        points = embeddings @ self.whitening
        squares = (self.centres**2).sum(axis=1) - 2 * points @ self.centres.T
        nearest = squares.min(axis=1) + (points**2).sum(axis=1)
        return float(np.sqrt(max(float(np.median(nearest)), 0)))
