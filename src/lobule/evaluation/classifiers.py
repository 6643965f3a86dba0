"""The seven slide classifiers of Mi et al., compared on the same folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from lobule.errors import LobuleError
from lobule.evaluation.metrics import balanced_accuracy, kappa
from lobule.evaluation.observations import DCIS, INVASIVE, MALIGNANT, Indices, observe
from lobule.evaluation.records import ClassifierScores
from lobule.geometry import Floats
from lobule.progress import Progress, silent
from lobule.statistics.intervals import Bootstrap


def _lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    # Its default of 20 slides a leaf grows no tree at all on a small cohort.
    return LGBMClassifier(min_child_samples=3, n_jobs=1, random_state=0, verbose=-1)


def _xgboost() -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_jobs=1, random_state=0)


# The paper gives no settings, and none is tuned here. AdaBoost's usual stumps tell only two
# classes apart, so its trees have two levels.
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "AdaBoost": lambda: AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), random_state=0),
    "Decision tree": lambda: DecisionTreeClassifier(random_state=0),
    "SVM": SVC,
    "Random forest": lambda: RandomForestClassifier(random_state=0),
    "Gradient boosting": lambda: GradientBoostingClassifier(random_state=0),
    "LightGBM": _lightgbm,
    "XGBoost": _xgboost,
}
_CHOSEN_BY_THE_PAPER = "XGBoost"
_NOT_INSTALLED = "Not installed. In Lobule's folder, run: pip install '.[train]'"


def compare_classifiers(
    features: Floats,
    labels: Sequence[str],
    folds: Sequence[int],
    patients: Sequence[object],
    progress: Progress = silent,
) -> list[ClassifierScores]:
    """A row for each classifier, from its predictions on the folds that it was not fitted on.

    The features must themselves come from out-of-fold patch predictions.
    """
    if len(set(folds)) < 2 or len(set(zip(patients, folds, strict=True))) > len(set(patients)):
        raise LobuleError("Comparing classifiers needs two folds or more, each patient in one.")
    unanswered = [None] * len(labels)
    truth = observe(labels, unanswered, ["failed"] * len(labels), patients, unanswered)
    answers = {}
    for done, (name, build) in enumerate(CLASSIFIERS.items()):
        progress("Comparing slide classifiers", done, len(CLASSIFIERS))
        try:
            build()
        except (ImportError, OSError):  # OSError: its library lacks OpenMP, as on macOS
            continue
        calls = _out_of_fold(build, np.asarray(features, float), truth.labels, np.asarray(folds))
        answers[name] = replace(truth, calls=calls)
    progress("Comparing slide classifiers", len(CLASSIFIERS), len(CLASSIFIERS))
    bootstrap, rows = Bootstrap(truth.patients), []
    for name in CLASSIFIERS:
        row = ClassifierScores(classifier=name, note="" if name in answers else _NOT_INSTALLED)
        if seen := answers.get(name):
            row["accuracy"] = bootstrap.proportion(seen.correct)
            row["balanced_accuracy"] = balanced_accuracy(bootstrap, seen)
            row["kappa"] = kappa(bootstrap, seen)
            row["malignant_accuracy"] = bootstrap.proportion(seen.in_two_classes().correct)
            if name != _CHOSEN_BY_THE_PAPER and (chosen := answers.get(_CHOSEN_BY_THE_PAPER)):
                row["gain_over_xgboost"] = bootstrap.difference(seen.correct, chosen.correct)
        rows.append(row)
    return rows


def _out_of_fold(
    build: Callable[[], Any], features: Floats, labels: Indices, folds: Indices
) -> Indices:
    calls = np.empty(len(labels), int)
    for fold in np.unique(folds):
        fitted = folds != fold
        # None of the seven takes a partial label: it is used only if no cancer has a full one.
        if np.isin(labels[fitted], (DCIS, INVASIVE)).any():
            fitted &= labels != MALIGNANT
        classes, targets = np.unique(np.minimum(labels[fitted], INVASIVE), return_inverse=True)
        if len(classes) == 1 or not np.ptp(features[fitted], axis=0).any():
            calls[folds == fold] = classes[np.bincount(targets).argmax()]
            continue
        scaled = StandardScaler().fit(features[fitted]).transform(features)
        weights = compute_sample_weight("balanced", targets)
        classifier = build().fit(scaled[fitted], targets, sample_weight=weights)
        calls[folds == fold] = classes[classifier.predict(scaled[folds == fold])]
    return calls
