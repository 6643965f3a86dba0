"""How far a slide's tissue lies from anything that the network was trained on."""

from dataclasses import dataclass

import numpy as np

from lobule.geometry import Floats


@dataclass(frozen=True)
class Familiarity:
    whitening: Floats  # (width, directions)
    centres: Floats  # (kinds of tissue, directions), already whitened

    def distance(self, embeddings: Floats) -> float:
        """The median patch's Mahalanobis distance to its nearest centre; near 1 in training."""
        points = embeddings @ self.whitening
        squares = (self.centres**2).sum(axis=1) - 2 * points @ self.centres.T
        nearest = squares.min(axis=1) + (points**2).sum(axis=1)
        return float(np.sqrt(max(float(np.median(nearest)), 0)))
