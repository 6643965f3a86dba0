"""Scoring a training run on the slides that each of its folds left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lobule.cohorts import split_method
from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.result import Conclusion
from lobule.evaluation import Evaluation, write_validation
from lobule.evaluation.classifiers import compare_classifiers
from lobule.evaluation.records import ClassifierScores
from lobule.heatmap import Heatmap
from lobule.model import Model
from lobule.progress import Progress
from lobule.store.formats import revised
from lobule.training.held_out import HeldOut
from lobule.training.second_stage import SecondStage
from lobule.training.slide_fit import PAPER_FEATURES

FOLDS = {
    "given": "the cohort's own folds",
    "site": "whole sites left out",
    "patient": "folds by patient",
}


def validate(
    model: Model,
    second_stage: SecondStage,
    not_new: Mapping[str, str],
    out: Path,
    labels: Mapping[str, str] | None,
    progress: Progress,
) -> Evaluation:
    held_out = second_stage.held_out
    cases = [replace(held.example.case, label=held.example.label) for held in held_out]
    how = "The paper's 8:2 split" if model.manifest.recipe == "paper" else "Cross-validation"
    about = (
        f"{how}, with {FOLDS[split_method(cases)]}. Each slide is scored by a network, a slide "
        "stage and a calibration that never saw its patient, without the second opinion."
    )
    if any(held.example.case.label is None for held in held_out):
        about += " A slide with only outlines is scored inside them, against the gravest."
    return write_validation(
        cases,
        _results(model, second_stage, progress),
        out,
        name=model.manifest.name,
        about=about,
        model_hash=model.hash,
        not_new=not_new,
        heatmaps=_Heatmaps(held_out),
        classifiers=_classifiers(second_stage, progress),
        labels=labels,
        progress=progress,
    )


def _results(model: Model, second_stage: SecondStage, progress: Progress) -> list[Conclusion]:
    results, parts = {}, sorted(set(second_stage.parts.tolist()))
    for done, part in enumerate(parts, 1):
        slide_stage, calibration = second_stage.without(part)
        manifest = revised(model.manifest, calibration=calibration)
        for index in np.flatnonzero(second_stage.parts == part).tolist():
            held = second_stage.held_out[index]
            blind = Model(manifest, model.network, slide_stage, held.familiarity)
            results[index] = conclude(held.example.case.id, held.findings(), blind)
        progress("Scoring each fold", done, len(parts))
    return [results[index] for index in sorted(results)]


def _classifiers(second_stage: SecondStage, progress: Progress) -> list[ClassifierScores]:
    """The paper's seven, on its 72 features."""
    scored = [index for index, held in enumerate(second_stage.held_out) if held.scored]
    parts = second_stage.parts[scored].tolist()
    if len(set(parts)) < 2:
        return []
    features = np.array([list(second_stage.rows[index].features.values()) for index in scored])
    examples = [second_stage.held_out[index].example for index in scored]
    labels, patients = [e.label for e in examples], [e.patient for e in examples]
    return compare_classifiers(features[:, :PAPER_FEATURES], labels, parts, patients, progress)


class _Heatmaps(Mapping[str, Heatmap]):
    """Only one is in memory at a time."""

    def __init__(self, held_out: Sequence[HeldOut]) -> None:
        self._held_out = {held.example.case.id: held for held in held_out}

    def __getitem__(self, slide_id: str) -> Heatmap:
        return self._held_out[slide_id].findings().heatmap

    def __iter__(self) -> Iterator[str]:
        return iter(self._held_out)

    def __len__(self) -> int:
        return len(self._held_out)
