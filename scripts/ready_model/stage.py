"""All that follows the network: the slide stage, its calibration and the limits of `ok`."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from lobule.diagnosis.doubts import LEAST_TISSUE_MM2
from lobule.model import Model
from lobule.model.manifest import Manifest
from lobule.model.organ import OrganCheck
from lobule.model.slide_stage import SlideStage, slide_features
from lobule.patches import Network
from lobule.statistics import Familiarity
from lobule.training.assembly import assemble, pieces_of
from lobule.training.slide_fit import Row, fit_slide_stage
from lobule.training.targets import LABELS, NORMAL, UNLABELLED
from lobule.training.trust import Trials, fit_calibration
from ready_model.coarse import COARSE
from ready_model.reading import Trial

FIELD_SOURCES = ("BACH", "BreakHis", "TCGA")
ASSEMBLED_SLIDES = 160  # of each fold
BREAST_CALLED_OTHER = 0.03
# A network that never saw a kind of lesion is biased against it, and the one that ships is not.
ROW_WEIGHT = 0.05
FOCUS_LOG_ODDS = -1.5  # nearly all planted cancers that are missed still reach it


@dataclass(frozen=True)
class Reader:
    """A network, with what it knows of how tissue looks."""

    encoder: str
    network: Network
    familiarity: Familiarity
    organ_check: OrganCheck


class SecondStage:
    """Fitted to what each fold's network found on the samples that it never saw."""

    def __init__(self, trials: list[Trial], readers: list[Reader]) -> None:
        self._readers = readers
        # Smaller fields are never `ok`, so they have no say in its limits.
        self._fields = [
            trial
            for trial in trials
            if trial.sample.source in FIELD_SOURCES
            and trial.findings.heatmap.areas_mm2.sum() >= LEAST_TISSUE_MM2
        ]
        self._features = [slide_features(trial.findings.heatmap) for trial in self._fields]
        self._rows = [self._rows_of(fold, trials) for fold in range(len(readers))]
        self._stage_without = cache(self._fit_stage)

    def model(self, reader: Reader, *left_out: int) -> Model:
        """Nothing in it was fitted to the folds that are left out."""
        kept = [n for n, trial in enumerate(self._fields) if trial.fold not in left_out]
        fields = [self._fields[number] for number in kept]
        raw = [
            self._stage_without(frozenset([*left_out, trial.fold])).probabilities(self._features[n])
            for n, trial in zip(kept, fields, strict=True)
        ]
        seen = [(self._readers[trial.fold], trial.findings.sample) for trial in fields]
        trials = Trials(
            np.array(raw),
            np.array([LABELS.index(trial.sample.label) for trial in fields]),
            np.unique([trial.sample.patient for trial in fields], return_inverse=True)[1],
            np.array([own.familiarity.distance(sample) for own, sample in seen]),
            np.array([trial.sample.patient_known for trial in fields]),
        )
        foreignness = [own.organ_check.score(sample) for own, sample in seen]
        stage = self._stage_without(frozenset(left_out))
        manifest = Manifest(
            name="ready",
            recipe="ready",
            encoder=reader.encoder,
            optics=reader.network.optics,
            slide_features=stage.features,
            calibration=fit_calibration(trials),
            focus_log_odds=FOCUS_LOG_ODDS,
        )
        organ_check = reader.organ_check.accepting(
            np.quantile(foreignness, 1 - BREAST_CALLED_OTHER)
        )
        return Model(manifest, reader.network, stage, reader.familiarity, organ_check)

    def _fit_stage(self, left_out: frozenset[int]) -> SlideStage:
        kept = [own for fold, own in enumerate(self._rows) if fold not in left_out]
        return fit_slide_stage([row for own in kept for row in own])

    @staticmethod
    def _rows_of(fold: int, trials: list[Trial]) -> list[Row]:
        """A fold's own slides, and heatmaps assembled from its fields and sections."""
        own = [t for t in trials if t.sample.fold == fold and t.sample.label != "other organ"]
        own = [trial for trial in own if trial.sample.source != COARSE]
        slides_of = Counter((trial.sample.source, trial.sample.patient) for trial in own)
        rows, pieces = [], []
        for trial in own:
            sample, heatmap = trial.sample, trial.findings.heatmap
            target = LABELS.index(sample.label) if sample.label in LABELS else NORMAL
            weight = ROW_WEIGHT / slides_of[sample.source, sample.patient] ** 0.7
            rows.append(Row(slide_features(heatmap), target, weight))
            if sample.source in ("BACH", "sections"):
                pieces += pieces_of(heatmap, target, np.full(heatmap.tissue.shape, UNLABELLED))
        slides = assemble(pieces, ASSEMBLED_SLIDES, np.random.default_rng(fold))
        rows += [Row(slide_features(s.heatmap), s.target, ROW_WEIGHT / 2) for s in slides]
        return rows
