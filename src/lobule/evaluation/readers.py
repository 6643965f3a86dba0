"""Each reader beside the model, on the slides that the reader read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lobule.evaluation.intervals import Resampling
from lobule.evaluation.metrics import Scores, kappa
from lobule.evaluation.observations import INVASIVE, LABELS, MALIGNANT, Observations
from lobule.labels import Label


def compare_reader(seen: Observations, ids: Sequence[str], answers: Mapping[str, Label]) -> Scores:
    """A reader who ever answers `malignant` is compared on malignant against not."""
    model = seen[np.array([name in answers for name in ids], bool)]
    said = np.array([LABELS.index(answers[name]) for name in ids if name in answers], int)
    if (said == MALIGNANT).any():
        model = model.in_two_classes()
    reader = replace(model, calls=np.minimum(said, INVASIVE))
    resampling = Resampling(model.patients)
    return {
        "count": len(model),
        "patients": resampling.patients,
        "two_classes": model.two_classes,
        "reader": _figures(resampling, reader),
        "model": _figures(resampling, model),
        "model_less_reader": resampling.difference(model.correct, reader.correct),
        "kappa_with_model": kappa(resampling, replace(model, labels=said)),
    }


def _figures(resampling: Resampling, seen: Observations) -> Scores:
    return {
        "accuracy": resampling.proportion(seen.correct),
        "kappa": kappa(resampling, seen),
        "malignant_sensitivity": resampling.proportion(seen.called_cancer, seen.cancer),
        "malignant_specificity": resampling.proportion(
            seen.diagnosed & ~seen.called_cancer, ~seen.cancer
        ),
    }
