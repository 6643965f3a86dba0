"""Each reader beside the model, on the slides that the reader read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lobule.evaluation.metrics import Scores, kappa
from lobule.evaluation.observations import INVASIVE, LABELS, MALIGNANT, Observations
from lobule.labels import Label
from lobule.statistics.intervals import Bootstrap


def compare_reader(seen: Observations, ids: Sequence[str], answers: Mapping[str, Label]) -> Scores:
    """A reader who ever answers `malignant` is compared on malignant against not."""
    model = seen[np.array([name in answers for name in ids], bool)]
    said = np.array([LABELS.index(answers[name]) for name in ids if name in answers], int)
    if (said == MALIGNANT).any():
        model = model.in_two_classes()
    reader = replace(model, calls=np.minimum(said, INVASIVE))
    bootstrap = Bootstrap(model.patients)
    return {
        "count": len(model),
        "patients": bootstrap.patients,
        "two_classes": model.two_classes,
        "reader": _figures(bootstrap, reader),
        "model": _figures(bootstrap, model),
        "model_less_reader": bootstrap.difference(model.correct, reader.correct),
        "kappa_with_model": kappa(bootstrap, replace(model, labels=said)),
    }


def _figures(bootstrap: Bootstrap, seen: Observations) -> Scores:
    return {
        "accuracy": bootstrap.proportion(seen.correct),
        "kappa": kappa(bootstrap, seen),
        "malignant_sensitivity": bootstrap.proportion(seen.called_cancer, seen.cancer),
        "malignant_specificity": bootstrap.proportion(
            seen.diagnosed & ~seen.called_cancer, ~seen.cancer
        ),
    }
