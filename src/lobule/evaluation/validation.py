"""From results that are already known to the validation report."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import compress
from pathlib import Path

import numpy as np

from lobule.cohorts import CohortRow
from lobule.diagnosis.result import Answer
from lobule.errors import LobuleError
from lobule.evaluation.columns import Cells, choose_columns, in_natural_order
from lobule.evaluation.embedding import map_patches
from lobule.evaluation.metrics import count_statuses, score_observations, score_slides
from lobule.evaluation.observations import UNLABELLED, Observations, observe_results
from lobule.evaluation.outputs import FORMAT, check_output, write_outputs
from lobule.evaluation.patches import PatchSurvey, slide_overlap
from lobule.evaluation.pictures import Pair, patch_pair, slide_pair
from lobule.evaluation.readers import agreements, compare_reader
from lobule.evaluation.records import (
    ClassifierScores,
    Evaluation,
    GroupScores,
    PatchScores,
    Recalibration,
    SlideOverlap,
)
from lobule.heatmap import Heatmap
from lobule.outlines import Vocabulary
from lobule.patches import Network
from lobule.progress import Progress, silent

TSNE_PATCHES = 150  # of each label
WORST_SLIDES, OUTLINED_SLIDES_SHOWN = 12, 20


def write_validation(
    cases: Sequence[CohortRow],
    results: Sequence[Answer],
    out: str | Path,
    *,
    name: str = "",
    about: str = "",
    model_hash: str = "",
    not_new: Mapping[str, str] | None = None,
    heatmaps: Mapping[str, Heatmap] | None = None,
    network: Network | None = None,
    classifiers: Sequence[ClassifierScores] = (),
    recalibration: Recalibration | None = None,
    by: Sequence[str] = (),
    readers: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    tsne_patches: int = TSNE_PATCHES,
    progress: Progress = silent,
) -> Evaluation:
    """Write the report of some cases and their results; return what its JSON holds.

    `name` and `about` say what was validated and how. `not_new` gives, by id, the reason why a
    case may not be scored. `heatmaps`, by id, add the figures of patches and of overlap, and a
    `network` adds t-SNE and Grad-CAM. `classifiers` are the rows of `compare_classifiers`.
    """
    out, not_new, heatmaps = Path(out), not_new or {}, {} if heatmaps is None else heatmaps
    check_output(out)
    columns = choose_columns(cases, by, readers, Vocabulary(labels))
    answers = {case.id: result for case, result in zip(cases, results, strict=True)}
    everyone = observe_results(cases, results)
    is_new = np.array([case.id not in not_new for case in cases], bool)
    is_scored = is_new & (everyone.labels != UNLABELLED)
    new, scored = list(compress(cases, is_new)), list(compress(cases, is_scored))
    new_slides, slides = everyone[is_new], everyone[is_scored]
    new_ids, scored_ids = [case.id for case in new], [case.id for case in scored]

    survey = PatchSurvey(labels, tsne_patches if network else 0)
    unsurveyed = _survey(survey, new, new_slides.patients.tolist(), heatmaps, progress)
    report = Evaluation(
        format=FORMAT,
        format_version=2,
        lobule=version("lobule"),
        model={"name": name, "hash": model_hash},
        about=about,
        cohort={
            "slides": len(cases),
            "statuses": count_statuses(everyone),
            "scored": len(scored),
            "unlabelled": len(new) - len(scored),
            "patient_not_named": int(np.sum(~slides.patient_named)),
            "seen_in_training": dict(not_new),
            "outlines_not_compared": unsurveyed,
        },
        slides=score_slides(slides) if scored else None,
        patches=_score_patches(survey),
        overlap=survey.overlap_scores(),
        overlap_by_slide=dict(zip(survey.ids, map(slide_overlap, survey.overlaps), strict=True)),
        by={
            column: _score_groups(cells, slides, scored_ids, survey)
            for column, cells in columns.groups.items()
            if scored or survey.ids
        },
        readers={
            column: compare_reader(reader, new_slides, new_ids)
            for column, reader in columns.readers.items()
            if not {*reader.answers, *reader.undecided}.isdisjoint(new_ids)
        },
        agreement=agreements(columns.readers, new_slides, new_ids),
        classifiers=list(classifiers),
        recalibration=recalibration,
    )
    correct = dict(zip(scored_ids, slides.correct.tolist(), strict=True))
    rows = [_row(case, answers[case.id], correct, not_new) for case in cases]

    sample, outlined = survey.sample()
    maps = map_patches(sample, network, progress) if network and sample else None
    progress("Writing the report", 0, 1)

    def pictured(shown: Sequence[CohortRow]) -> list[tuple[CohortRow, Answer, Pair | None]]:
        return [(c, answers[c.id], slide_pair(c, heatmaps.get(c.id), labels)) for c in shown]

    write_outputs(
        out,
        report,
        rows,
        undiagnosed=[(result.slide, result.reason) for result in results if not result.diagnosis],
        worst_slides=pictured(_worst(scored, slides)),
        worst_patches=[
            (p, patch_pair(p, heatmaps[p.case.id].patch_um, network)) for p in survey.worst()
        ],
        outlined_slides=pictured(_least_overlap(new, report["overlap_by_slide"])),
        maps=maps,
        maps_outlined=outlined,
    )
    progress("Writing the report", 1, 1)
    return report


def _survey(
    survey: PatchSurvey,
    cases: Sequence[CohortRow],
    patients: Sequence[int],
    heatmaps: Mapping[str, Heatmap],
    progress: Progress,
) -> dict[str, str]:
    """Returns the slides whose outlines could not be compared, each with the reason."""
    missed = {}
    for done, case in enumerate(cases):
        progress("Scoring patches", done, len(cases))
        try:
            if (heatmap := heatmaps.get(case.id)) is None:
                raise LobuleError("It has no heatmap.")
            survey.add(case, patients[done], heatmap)
        except LobuleError as error:
            if case.annotations:
                missed[case.id] = str(error)
    progress("Scoring patches", len(cases), len(cases))
    return missed


def _score_patches(survey: PatchSurvey) -> PatchScores | None:
    if not survey.ids or not len(patches := survey.observations()[0]):
        return None
    return PatchScores(**score_observations(patches), outlined_but_unread=survey.unread)


def _score_groups(
    cells: Cells, slides: Observations, ids: Sequence[str], survey: PatchSurvey
) -> dict[str, GroupScores]:
    """The figures for each value of a column. `ids` names each of `slides`."""
    slide_groups = np.array([cells[name] for name in ids], str)
    outlined_groups = np.array([cells[name] for name in survey.ids], str)
    values = {*slide_groups.tolist(), *outlined_groups.tolist()}
    groups = {group: GroupScores() for group in in_natural_order(values)}
    for group in set(slide_groups.tolist()):
        groups[group]["slides"] = score_slides(slides[slide_groups == group])
    if survey.ids:
        patches, owners = survey.observations()
        patch_groups = outlined_groups[owners]
        for group in np.unique(patch_groups).tolist():
            groups[group]["patches"] = score_observations(patches[patch_groups == group])
    return groups


def _row(
    case: CohortRow, result: Answer, correct: Mapping[str, bool], not_new: Mapping[str, str]
) -> dict[str, object]:
    return dict(result) | {
        "patient": case.patient,
        "label": case.label,
        "scored": int(case.id in correct),
        "correct": int(correct[case.id]) if case.id in correct else None,
        "not_scored_because": not_new.get(case.id, "" if case.label else "It has no label."),
    }


def _worst(cases: Sequence[CohortRow], seen: Observations) -> list[CohortRow]:
    """Missed cancers first, and of those the ones with status ok; then false cancers."""
    missed, false = seen.cancer & ~seen.called_cancer, ~seen.cancer & seen.called_cancer
    confidence = np.nan_to_num(seen.probabilities.max(axis=1))
    order = np.lexsort((confidence, seen.ok, false, missed))[::-1]
    wrong = seen.diagnosed & ~seen.correct
    return [cases[index] for index in order[wrong[order]][:WORST_SLIDES]]


def _least_overlap(
    cases: Sequence[CohortRow], overlaps: Mapping[str, dict[str, SlideOverlap]]
) -> list[CohortRow]:
    """The outlined slides, by the Dice coefficient of their worst lesion."""

    def least_dice(case: CohortRow) -> float:
        outlined = [found for found in overlaps[case.id].values() if found["outlined_mm2"]]
        return min((found["dice"] for found in outlined), default=1)

    compared = [case for case in cases if case.id in overlaps]
    return sorted(compared, key=least_dice)[:OUTLINED_SLIDES_SHOWN]
