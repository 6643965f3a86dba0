"""`lobule.calibrate`: fitting a model's trust to one laboratory, from a few dozen cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lobule.cohorts import (
    CohortRow,
    assign_folds,
    find_seen,
    load_cohort,
    patients_of,
    record_training,
)
from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.result import Conclusion
from lobule.errors import LobuleError
from lobule.evaluation import Evaluation, write_validation
from lobule.evaluation.metrics import score_slides
from lobule.evaluation.observations import observe_results
from lobule.evaluation.records import Recalibration, SlideScores
from lobule.geometry import Mask
from lobule.model import Model, load_model, save_model
from lobule.model.organ import OrganCheck
from lobule.model.slide_stage import slide_features
from lobule.progress import Progress, silent
from lobule.runner.pool import RunOptions
from lobule.statistics import Familiarity
from lobule.store.formats import revised
from lobule.training.card import write_card
from lobule.training.destination import checked_destination, replacing_model
from lobule.training.examples import label_of, survey
from lobule.training.familiar import centres_of
from lobule.training.held_out import HeldOut, read_examples
from lobule.training.targets import Targets
from lobule.training.trust import (
    LEAST_CANCERS,
    LEAST_PATIENTS,
    UNFAMILIAR_SHARE,
    Trials,
    enough_patients,
    fit_calibration,
)
from lobule.training.workspace import open_workspace

FOLDS = 10
SAMPLED_PATCHES = 5_000
ABOUT = (
    "The network and the slide stage are unchanged. Each slide is scored by a calibration fitted "
    "to the laboratory's other patients, without the second opinion."
)


def calibrate(
    cohort: str | Path,
    out: str | Path,
    *,
    model: str | Path | None = None,
    mpp: float | None = None,
    labels: Mapping[str, str] | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Write a copy of the model, calibrated on the cohort, into `out`; return its report's JSON.

    The report's `recalibration` has the figures before, and those of refitted probabilities, which
    are kept only if they do no worse.
    Raises LobuleError if the cohort has too few patients who are new to the model.
    """
    out, base = checked_destination(out), load_model(model)
    reading = RunOptions(workers=workers, timeout=timeout, progress=progress)
    cases = load_cohort(cohort, labels=labels, mpp=mpp, classes=(), **reading)
    cases = _new_to(base, [case for case in cases if case.label or case.outlined], progress)
    folds = assign_folds([replace(case, fold=None, site=None) for case in cases], FOLDS)
    with open_workspace(out, None, reading) as workspace:
        examples = survey(cases, folds, base.network.optics, labels, workspace)
        files = read_examples(examples, base.network, workspace, "Reading the slides")
        read = [
            HeldOut(example, file, base.familiarity, scored=True)
            for example, file in zip(examples, files, strict=True)
        ]
        laboratory = _Laboratory(base, read, np.array(folds))
        results, recalibration = laboratory.cross_validate(progress)
        everyone = np.ones(len(read), bool)
        refitted, unscaled = laboratory.calibrated(everyone)
        final = refitted if recalibration["kept_refitted"] else unscaled
        trained_on = base.manifest.trained_on.joined(*record_training(cases))
        manifest = revised(final.manifest, name=out.name, trained_on=trained_on)
        with replacing_model(out) as (folder, validation):
            save_model(replace(final, manifest=manifest), folder)
            report = write_validation(
                laboratory.cases,
                results,
                validation,
                name=manifest.name,
                about=ABOUT,
                recalibration=recalibration,
                model_hash=load_model(folder).hash,
                labels=labels,
                progress=progress,
            )
            write_card(folder, manifest, report)
    return report


def _new_to(model: Model, cases: list[CohortRow], progress: Progress) -> list[CohortRow]:
    """A model is too sure of the patients that it has seen, so they would flatter it."""
    trained_on = model.manifest.trained_on
    seen = find_seen(cases, trained_on.patients, trained_on.slides, progress)
    new = [case for case in cases if case.id not in seen]
    patients = np.unique(patients_of(new), return_inverse=True)[1]
    cancers = np.array([label_of(case) not in ("normal", "benign") for case in new], bool)
    if not enough_patients(patients, cancers):
        raise LobuleError(
            f"Calibration needs {LEAST_PATIENTS} patients who are new to the model, "
            f"{LEAST_CANCERS} with cancer and {LEAST_CANCERS} without. The cohort has "
            f"{len(set(patients))}, {len(set(patients[cancers]))} with cancer; {len(seen)} more "
            "slides are not new to the model. Add labelled cases."
        )
    return new


def _no_worse(new: SlideScores, old: SlideScores) -> bool:
    """In balanced accuracy, both in four classes and for cancer or not."""
    return all(
        (new[name]["value"] or 0) >= (old[name]["value"] or 0)
        for name in ("balanced_accuracy", "malignant_balanced_accuracy")
    )


class _Laboratory:
    """A laboratory's slides, as the base model read them."""

    def __init__(self, base: Model, read: Sequence[HeldOut], folds: Targets) -> None:
        self.base, self.read, self.folds = base, read, folds
        self.cases = [replace(held.example.case, label=held.example.label) for held in read]
        raw, self._samples = [], []
        for held in read:
            findings = held.findings()
            raw.append(base.slide_stage.probabilities(slide_features(findings.heatmap)))
            step = math.ceil(len(findings.sample) * len(read) / SAMPLED_PATCHES)
            self._samples.append(findings.sample[::step].copy())
        distances = np.zeros(len(read))
        for fold in set(folds):
            others = self._familiar_with(folds != fold)
            for index in np.flatnonzero(folds == fold):
                distances[index] = others.distance(self._samples[index])
        patients = np.unique([held.example.patient for held in read], return_inverse=True)[1]
        targets = np.array([held.example.target for held in read])
        named = np.array([bool(case.patient) for case in self.cases])
        self._trials = Trials(np.array(raw), targets, patients, distances, named)

    def cross_validate(self, progress: Progress) -> tuple[list[Conclusion], Recalibration]:
        """Each slide's result by the better calibration, fitted without its patient."""
        answers: dict[int, list[Conclusion]] = {}
        for fold in np.unique(self.folds):
            models = self.base, *self.calibrated(self.folds != fold)
            for index in np.flatnonzero(self.folds == fold).tolist():
                slide, findings = self.cases[index].id, self.read[index].findings()
                answers[index] = [conclude(slide, findings, model) for model in models]
            progress("Scoring each fold", len(answers), len(self.read))
        before, refitted, unscaled = zip(*(answers[i] for i in sorted(answers)), strict=True)
        old, new = (score_slides(observe_results(self.cases, own)) for own in (before, refitted))
        keep = _no_worse(new, old)
        results = list(refitted if keep else unscaled)
        return results, Recalibration(before=old, refitted=new, kept_refitted=keep)

    def calibrated(self, kept: Mask) -> tuple[Model, Model]:
        """The model with its probabilities refitted to these slides, and with them as they were."""
        familiarity, models = self._familiar_with(kept), []
        organ_check = self._organ_check_accepting(kept)
        trials, start = self._trials.where(kept), self.base.manifest.calibration
        for rescale in (True, False):
            calibration = fit_calibration(trials, start, rescale=rescale)
            manifest = revised(self.base.manifest, calibration=calibration)
            models.append(
                replace(
                    self.base, manifest=manifest, familiarity=familiarity, organ_check=organ_check
                )
            )
        return models[0], models[1]

    def _organ_check_accepting(self, kept: Mask) -> OrganCheck | None:
        """The laboratory's slides are of the breast, whatever its colours suggest."""
        if not (check := self.base.organ_check):
            return None
        scores = [check.score(self._samples[index]) for index in np.flatnonzero(kept)]
        return check.accepting(max(0.0, float(np.quantile(scores, 1 - UNFAMILIAR_SHARE))))

    def _familiar_with(self, kept: Mask) -> Familiarity:
        """The laboratory's kinds of tissue join those that the model knew."""
        known = self.base.familiarity
        points = np.concatenate([self._samples[index] for index in np.flatnonzero(kept)])
        centres = np.vstack([known.centres, centres_of(points @ known.whitening)])
        return Familiarity(known.whitening, centres.astype(np.float32))
