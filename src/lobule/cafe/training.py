"""Training a model at one site, and calibrating it for another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import iqr, mannwhitneyu
from sklearn.linear_model import LogisticRegression

from lobule.cafe.arrays import Indices, Values, originals, varies
from lobule.cafe.cases import Cases, read_cases
from lobule.cafe.defaults import ACTIVE_FEATURES, SEEDS
from lobule.cafe.estimators.combined import Cafe
from lobule.cafe.extractors import may_be_same
from lobule.cafe.familiarity import fit_envelope
from lobule.cafe.folds import cross_validation_folds
from lobule.cafe.model import (
    FORMAT_VERSION,
    WRONG_SHARE,
    CafeModel,
    Curve,
    LocalCheck,
    Site,
    is_sure,
)
from lobule.cafe.parallel import in_parallel
from lobule.cafe.storage import check_model_folder, load_cafe_model, save_cafe_model
from lobule.progress import Progress, silent
from lobule.statistics import auc, deal_folds, shows_at_most
from lobule.tables import TableError

LEAST_TO_TRAIN = 5  # patients of each label
_LEAST_TO_CALIBRATE = 6  # patients in all
# The prior's spread for the slope, in log-odds to a standard deviation of the score. Without it,
# ten cases that happen to part cleanly would make the model certain of everything.
_SLOPE_PRIOR = 2.5
_LEAST_SLOPE = 0.01  # a few cases may weaken the model's ranking, but never reverse it


def train_cafe(
    table: str | Path,
    out: str | Path,
    labels: Sequence[str] | None = None,
    *,
    label_column: str | None = None,
    note: str = "",
    active: int | None = ACTIVE_FEATURES,
    seeds: int = SEEDS,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CafeModel:
    """Train on a table of features, save the model in `out`, and return it.

    `labels` is (milder, graver). `note` says what the cases are, to whoever uses the model.
    Raises LobuleError for a faulty table, too few cases, or an `out` that holds other files.
    """
    check_model_folder(out)
    cases = read_cases(table, labels, label_column=label_column)
    if note:
        cases = replace(cases, notes=(note, *cases.notes))
    model = fit_cafe(cases, active=active, seeds=seeds, jobs=jobs, progress=progress)
    save_cafe_model(model, out)
    return model


def fit_cafe(
    cases: Cases,
    *,
    active: int | None = ACTIVE_FEATURES,
    seeds: int = SEEDS,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CafeModel:
    """A model whose weights come from all the cases, and its probabilities from those left out.

    Raises TableError if there are too few cases, or if they are all alike.
    """
    cases.require(LEAST_TO_TRAIN, "to train on")
    if not varies(cases.values).any():
        raise TableError(f"Every case in {cases.source} has the same features. Check the table.")
    folds = cross_validation_folds(cases, np.random.default_rng(0))
    parts = [cases.subset(folds != fold) for fold in np.unique(folds)]
    fits = [
        partial(Cafe(active, seeds).fit, part.values, part.positive, part.patients)
        for part in (cases, *parts)
    ]
    cafe, *held_out = in_parallel(fits, "Fitting CAFE", jobs, progress)
    scores = np.empty(len(cases))
    for fold, fitted in zip(np.unique(folds), held_out, strict=True):
        scores[folds == fold] = fitted.decision_function(cases.values[folds == fold])

    original = originals(cases.values)
    distinct = np.unique(original[original >= 0])
    used = np.intersect1d(original[cafe.support_], distinct)
    used = used if len(used) else distinct[:1]
    # Copies of a column are one feature to whoever reads the drivers, so one carries their weight.
    centre, spread = cases.values.mean(axis=0), cases.values.std(axis=0)
    effects = cafe.coef_ * spread
    weights = np.array([effects[original == column].sum() for column in used]) / spread[used]
    return CafeModel(
        labels=cases.labels,
        extractor=cases.extractor,
        features=list(cases.features),
        weights=weights.tolist(),
        intercept=float(cafe.intercept_ + centre @ cafe.coef_ - centre[used] @ weights),
        training=_fit_site(cases, scores, folds, distinct, used),
        settings={"active": active, "seeds": seeds},
        trained_on=sorted(set().union(*cases.digests())),
        notes=list(cases.notes),
    )


def calibrate_cafe(
    table: str | Path, model: str | Path | None, out: str | Path, *, label_column: str | None = None
) -> CafeModel:
    """Save, and return, a copy of a model that is calibrated on labelled local cases.

    A `model` of None is the ready one. Raises LobuleError as `calibrate_to` and `train_cafe` do.
    """
    check_model_folder(out)
    trained = load_cafe_model(model)
    cases = read_cases(
        table, trained.labels, label_column=label_column, features=trained.features, strict=True
    )
    calibrated = calibrate_to(trained, cases)
    save_cafe_model(calibrated, out)
    return calibrated


def calibrate_to(model: CafeModel, cases: Cases) -> CafeModel:
    """The same weights, with the cut, the confidence and the familiar range of these cases.

    It gives `ok` only if they show that at most 5% of its sure answers are wrong. Raises
    TableError if they are too few, of one label, not new to it, or from another extractor.
    """
    _require_usable_local_cases(model, cases)
    scores = np.array([model.score(case) for case in cases.values])
    folds = deal_folds(cases.positive, cases.patients, 20, np.random.default_rng(0))
    whole, active = model.training.whole, model.training.active
    # A few cases can understate a spread badly, so the training site's is the least.
    least_spread = np.zeros(len(model.features))
    least_spread[whole.columns] = whole.spread
    columns = np.array(whole.columns), np.array(active.columns)
    local = _fit_site(cases, scores, folds, *columns, least_spread)
    is_new = bool(np.mean([whole.holds(case) for case in cases.values]) < 0.5)
    calibration = {"local": local, "local_is_new": is_new, "version": FORMAT_VERSION}
    calibration["local_check"] = _check_sure_answers(cases, scores, folds)
    return CafeModel.model_validate(dict(model) | calibration)


def _check_sure_answers(cases: Cases, scores: Values, folds: Indices) -> LocalCheck:
    """Count the errors, as a curve through a few cases says little of how sure it may be."""
    sure, wrong = set(), set()
    for fold in np.unique(folds):
        others = cases.subset(folds != fold)
        if len(set(others.positive)) < 2:
            continue
        curve = _fit_curve(others, scores[folds != fold])
        for row in np.flatnonzero(folds == fold):
            probability = curve.probability(scores[row])
            if is_sure(probability):
                sure.add(cases.patients[row])
                if (probability > 0.5) != cases.positive[row]:
                    wrong.add(cases.patients[row])
    passed = shows_at_most(WRONG_SHARE, len(wrong), len(sure))
    return LocalCheck(sure=len(sure), wrong=len(wrong), passed=passed)


def _require_usable_local_cases(model: CafeModel, cases: Cases) -> None:
    if list(cases.features) != model.features or cases.labels != model.labels:
        raise TableError(f"Read {cases.source} with the model's features and labels.")
    if not may_be_same(cases.extractor, model.extractor):
        raise TableError(
            f"{cases.source} comes from the extractor {cases.extractor!r}, but the model learned "
            f"from {model.extractor!r}. Calibration cannot bridge that: train a new model."
        )
    seen = set(model.trained_on)
    for case, digests in zip(cases.ids, cases.digests(), strict=True):
        if digests & seen:
            raise TableError(
                f"{cases.source}: the model was trained on case '{case}', or on its patient. "
                "Calibrate on new patients only. If two sites share patient ids, give each table "
                "a 'site' column."
            )
    if len(set(cases.positive)) == 1:
        raise TableError(
            f"{cases.source} has only one class, {cases.labels[int(cases.positive[0])]!r}. "
            f"A cut needs cases of both {cases.labels[0]!r} and {cases.labels[1]!r}."
        )
    if (count := len(set(cases.patients))) < _LEAST_TO_CALIBRATE:
        raise TableError(
            f"{cases.source} has too few cases to calibrate on: {count}, counting each patient "
            f"once. It needs at least {_LEAST_TO_CALIBRATE}, and ten or more are better."
        )


def _fit_site(
    cases: Cases,
    scores: Values,
    folds: Indices,
    distinct: Indices,
    active: Indices,
    least_spread: Values | float = 0,
) -> Site:
    area = auc(cases.positive, scores, cases.patients)
    milder, graver = (_patient_means(cases, scores, side) for side in (False, True))
    ranking = mannwhitneyu(graver, milder, alternative="greater")
    return Site(
        counts=(int(np.sum(~cases.positive)), int(np.sum(cases.positive))),
        whole=fit_envelope(cases.values, distinct, folds, least_spread),
        active=fit_envelope(cases.values, active, folds, least_spread),
        curve=_fit_curve(cases, scores),
        auc=area.value,
        auc_interval=(area.low, area.high),
        p_value=float(np.nan_to_num(ranking.pvalue, nan=1)),
    )


def _fit_curve(cases: Cases, scores: Values) -> Curve:
    """Platt scaling with both labels weighted alike: a sample's mix says little of a clinic's."""
    centre = np.median(scores)
    spread = iqr(scores, scale="normal") or scores.std() or 1.0
    flattened = np.arcsinh((scores - centre) / spread)
    mean, deviation = flattened.mean(), flattened.std() or 1.0
    platt = LogisticRegression(C=_SLOPE_PRIOR**2, class_weight="balanced")
    platt.fit((flattened[:, None] - mean) / deviation, cases.positive)
    slope = max(platt.coef_.item(), _LEAST_SLOPE) / deviation
    offset = platt.intercept_.item() - slope * mean
    return Curve(centre=centre, spread=spread, slope=slope, offset=offset)


def _patient_means(cases: Cases, scores: Values, positive: bool) -> Values:
    rows = cases.positive == positive
    patient = np.unique(cases.patients[rows], return_inverse=True)[1]
    return np.asarray(np.bincount(patient, scores[rows]) / np.bincount(patient))
