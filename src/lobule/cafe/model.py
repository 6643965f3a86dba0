"""A trained model, which scores each case on its own."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat, model_validator

from lobule.cafe.arrays import Values, logistic
from lobule.cafe.extractors import extractors_of, may_be_same
from lobule.cafe.familiarity import Envelope, Stored
from lobule.errors import LobuleError
from lobule.labels import Status

FORMAT_VERSION = 2  # version 1 has no `local_check`
# To pass the graver lesion as the milder is the worse error, so that takes more certainty.
SURE_BELOW, SURE_ABOVE = 0.10, 0.85
WRONG_SHARE = 0.05  # of a calibrated model's `ok` answers
LEAST_SURE_PATIENTS = 59  # to show that share, if none is wrong
_SIGNIFICANCE = 0.05
_LEAST_LOCAL_AUC = 0.75


def is_sure(probability: float) -> bool:
    return not SURE_BELOW < probability < SURE_ABOVE


@dataclass(frozen=True)
class Driver:
    """A feature's part in a prediction."""

    feature: str
    value: float
    z: float  # standard deviations from the site's mean
    contribution: float  # to the log-odds of the graver label, against the site's mean case


@dataclass(frozen=True)
class Prediction:
    status: Status
    diagnosis: str
    probability: float  # of the graver label, were both equally common
    log_odds: float
    reason: str
    drivers: tuple[Driver, ...]  # every active feature, the strongest first


class Curve(Stored):
    """From score to log-odds. It flattens far from the centre, where there were few cases."""

    centre: float
    spread: PositiveFloat
    slope: PositiveFloat
    offset: float

    def log_odds(self, score: float) -> float:
        return self.slope * math.asinh((score - self.centre) / self.spread) + self.offset

    def probability(self, score: float) -> float:
        return float(logistic(np.array(self.log_odds(score))))


class Site(Stored):
    """What a site's cases look like, and what a score means there."""

    counts: tuple[int, int]
    whole: Envelope
    active: Envelope  # an odd value among the few that matter would vanish in the whole
    curve: Curve
    auc: float  # on cases that the weights did not see
    auc_interval: tuple[float, float]
    p_value: float  # that a model without skill ranks them as well

    def holds(self, case: Values) -> bool:
        return self.whole.holds(case) and self.active.holds(case)


class LocalCheck(Stored):
    """How the model's sure answers did on the local patients, each left out of the calibration."""

    sure: int  # patients with an answer that is sure enough for `ok`
    wrong: int  # of those
    passed: bool  # they show that at most WRONG_SHARE of such answers are wrong

    def __str__(self) -> str:
        return f"It was sure of {self.sure} local patients, and wrong on {self.wrong}"


class CafeModel(Stored):
    kind: Literal["lobule-cafe"] = "lobule-cafe"
    version: int = FORMAT_VERSION
    labels: tuple[str, str]  # the milder, the graver
    extractor: str
    features: list[str]
    weights: list[float]  # for `training.active.columns`, in the features' own units
    intercept: float
    training: Site
    local: Site | None = None  # set by calibration
    local_is_new: bool = False  # most of its cases were unlike the training site
    local_check: LocalCheck | None = None
    settings: dict[str, int | None]
    trained_on: list[str]  # digests of the cases and patients
    notes: list[str]  # what the cases were, and what of their table was left out

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        active = self.training.active.columns
        for site in (self.training, self.site):
            if max(site.whole.columns + active, default=0) >= len(self.features):
                raise ValueError("it uses features that it does not name")
            if site.active.columns != active or len(active) != len(self.weights):
                raise ValueError("its weights do not match its active features")
        return self

    @property
    def site(self) -> Site:
        """The site whose cases it is meant for."""
        return self.local or self.training

    @property
    def proven(self) -> bool:
        """Whether it beats chance at its site. A few local cases need only agree with training."""
        agrees_with_training = self.site.auc >= _LEAST_LOCAL_AUC and min(self.site.counts) > 1
        return self.site.p_value <= _SIGNIFICANCE or (
            agrees_with_training and self.training.p_value <= _SIGNIFICANCE
        )

    @property
    def active_features(self) -> list[str]:
        return [self.features[column] for column in self.training.active.columns]

    def score(self, case: Values) -> float:
        """CAFE's own log-odds, which rank cases but mean little until a site calibrates them."""
        return float(case[self.training.active.columns] @ self.weights + self.intercept)

    def predict(self, values: ArrayLike, extractor: str | None = None) -> list[Prediction]:
        """A prediction for each row of an array that has a column for each of `features`.

        Raises LobuleError if it has another shape, or a value that is not finite.
        """
        cases = np.asarray(values, dtype=np.float64)
        if cases.shape[1:] != (len(self.features),) or not np.isfinite(cases).all():
            raise LobuleError(
                f"The model needs {len(self.features)} finite values for each case, "
                "in the order of its `features`."
            )
        extractors = extractors_of(self.features, cases, [extractor] * len(cases))
        return list(map(self._predict, cases.clip(-1e100, 1e100), extractors))

    def _predict(self, case: Values, extractor: str) -> Prediction:
        curve, score = self.site.curve, self.score(case)
        log_odds, probability = curve.log_odds(score), curve.probability(score)
        reason = self._reason_for_review(case, extractor, probability)
        return Prediction(
            status="review" if reason else "ok",
            diagnosis=self.labels[log_odds >= 0],
            probability=probability,
            log_odds=log_odds,
            reason=reason,
            drivers=self._drivers(case),
        )

    def _reason_for_review(self, case: Values, extractor: str, probability: float) -> str:
        if not may_be_same(extractor, self.extractor):
            return (
                f"These features come from the extractor '{extractor}', but the model learned "
                f"from '{self.extractor}'. Train a model on features of this kind."
            )
        if not self.site.holds(case):
            return (
                f"The case is unlike those that the model was "
                f"{'calibrated' if self.local else 'trained'} on, above all in "
                f"{self._oddest_feature(case)}, so its probability cannot be trusted. For a new "
                "site, run `lobule cafe calibrate` on ten or more labelled cases from there."
            )
        if self.local_is_new and self.training.whole.holds(case):
            return (
                "The case resembles the training site, not the site that the model was "
                "calibrated for. If it is from there, score it with the uncalibrated model."
            )
        if not self.proven:
            return (
                f"The {sum(self.site.counts)} labelled cases do not show that the model does "
                "better than chance at this site. More cases may."
            )
        if not is_sure(probability):
            graver = self.labels[1].replace("dcis", "DCIS")
            return f"The model is unsure: the probability of {graver} is {probability:.2f}."
        if self.local_check and not self.local_check.passed:
            return (
                f"The local cases do not show that such answers are {1 - WRONG_SHARE:.0%} right. "
                f"{self.local_check}; that takes {LEAST_SURE_PATIENTS} with no error, or more."
            )
        return ""

    def _oddest_feature(self, case: Values) -> str:
        whole = self.site.whole
        return self.features[whole.columns[np.abs(whole.standardise(case)).argmax()]]

    def _drivers(self, case: Values) -> tuple[Driver, ...]:
        active = self.site.active
        standard = active.standardise(case)
        contributions = standard * active.spread * self.weights
        # Scaled so that they add up to the log-odds of this case less those of the mean case.
        curve, score = self.site.curve, self.score(case)
        rise = float(contributions.sum()) or 1e-9
        contributions *= abs((curve.log_odds(score) - curve.log_odds(score - rise)) / rise)
        parts = zip(
            self.active_features, case[active.columns], standard, contributions, strict=True
        )
        drivers = [Driver(feature, *map(float, numbers)) for feature, *numbers in parts]
        return tuple(sorted(drivers, key=lambda driver: -abs(driver.contribution)))
