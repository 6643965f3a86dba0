"""Labels as numbers, and how much each slide counts when classes are balanced."""

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats
from lobule.labels import DIAGNOSES, Label, diagnoses_meant_by

Targets = NDArray[np.integer]

LABELS: tuple[Label, ...] = (*DIAGNOSES, "malignant")
NORMAL, UNLABELLED = 0, -1
LESION_SHARE = 0.3  # of a field, on which its label rests; the rest may be stroma and fat
# Row i says which diagnoses agree with target i.
AGREES = np.array(
    [
        *([name in diagnoses_meant_by(label) for name in DIAGNOSES] for label in LABELS),
        [True, True, True, True],  # UNLABELLED
    ]
)


def balanced(targets: Targets, weights: Floats) -> Floats:
    """Rescale weights so that each diagnosis has an equal share; they sum to 1.

    A partial label counts half towards each of its diagnoses.
    """
    shares = AGREES[targets] / AGREES[targets].sum(axis=1, keepdims=True)
    totals = weights @ shares
    scaled = weights * (shares @ (1 / np.where(totals > 0, totals, np.inf)))
    return np.asarray(scaled / scaled.sum())
