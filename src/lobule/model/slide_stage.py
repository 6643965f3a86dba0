"""Stage two: from a heatmap's features to the slide's four probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lobule.geometry import Floats
from lobule.heatmap import Heatmap
from lobule.heatmap.features import paper_features
from lobule.heatmap.foci import focus_features
from lobule.model.trees import Trees
from lobule.patches.head import softmax


def slide_features(heatmap: Heatmap) -> dict[str, float]:
    return paper_features(heatmap) | focus_features(heatmap)


@dataclass(frozen=True)
class SlideStage:
    """XGBoost, starting from a ladder of three logistic questions.

    A slide takes its worst diagnosis, so the ladder asks: is there invasion; if not, is there
    cancer; if not, is there a lesion. The paper's model has no ladder.
    """

    features: tuple[str, ...]
    ladder: Floats | None  # (features + 1, 3), with the intercepts last
    trees: Trees

    def probabilities(self, features: Mapping[str, float]) -> Floats:
        values = np.array([features[name] for name in self.features])
        return softmax(base_margins(values, self.ladder) + self.trees.margins(values))


def base_margins(values: Floats, ladder: Floats | None) -> Floats:
    """The logarithm of the ladder's four probabilities."""
    if ladder is None:
        return np.zeros((*values.shape[:-1], 4))
    odds = np.moveaxis(values @ ladder[:-1] + ladder[-1], -1, 0)
    lesion, cancer, invasion = -np.logaddexp(0, -odds)
    no_lesion, no_cancer, no_invasion = -np.logaddexp(0, odds)
    return np.stack(
        [
            no_invasion + no_cancer + no_lesion,
            no_invasion + no_cancer + lesion,
            no_invasion + cancer,
            invasion,
        ],
        axis=-1,
    )
