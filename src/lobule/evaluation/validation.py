"""From results that are already known to the validation report."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from lobule.cohorts import Case, patients_of
from lobule.diagnosis.result import Answer
from lobule.errors import LobuleError
from lobule.evaluation.columns import Columns, choose_columns, in_natural_order
from lobule.evaluation.embedding import map_patches
from lobule.evaluation.metrics import Scores, count_statuses, score_observations, score_slides
from lobule.evaluation.observations import Observations, observe
from lobule.evaluation.outputs import FORMAT, FORMAT_VERSION, check_output, write_outputs
from lobule.evaluation.patches import PatchSurvey, slide_overlap
from lobule.evaluation.pictures import Pair, patch_pair, slide_pair
from lobule.evaluation.readers import compare_reader
from lobule.heatmap import Heatmap
from lobule.labels import DIAGNOSES
from lobule.outlines import Vocabulary
from lobule.patches import Network
from lobule.progress import Progress, silent

TSNE_PATCHES = 150  # of each label
WORST_SLIDES, OUTLINED_SLIDES_SHOWN = 12, 20


def write_validation(
    cases: Sequence[Case],
    results: Sequence[Answer],
    out: str | Path,
    *,
    name: str = "",
    about: str = "",
    model_hash: str = "",
    not_new: Mapping[str, str] | None = None,
    heatmaps: Mapping[str, Heatmap] | None = None,
    network: Network | None = None,
    classifiers: Sequence[Scores] | None = None,
    by: Sequence[str] = (),
    readers: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    tsne_patches: int = TSNE_PATCHES,
    progress: Progress = silent,
) -> Scores:
    """Write the report of some cases and their results; return what its JSON holds.

    `name` and `about` say what was validated and how. `not_new` gives, by id, the reason why a
    case may not be scored. `heatmaps`, by id, add the figures of patches and of overlap, and a
    `network` adds t-SNE and Grad-CAM. `classifiers` are the rows of `compare_classifiers`.
    """
    out, not_new, heatmaps = Path(out), not_new or {}, {} if heatmaps is None else heatmaps
    check_output(out)
    columns = choose_columns(cases, by, readers, Vocabulary(labels))
    answers = {case.id: result for case, result in zip(cases, results, strict=True)}
    numbers = np.unique(patients_of(cases), return_inverse=True)[1].tolist()
    patients = dict(zip(answers, numbers, strict=True))
    new = [case for case in cases if case.id not in not_new]
    scored = [case for case in new if case.label]
    slides = _observe(scored, answers, patients)
    survey = PatchSurvey(labels, tsne_patches if network else 0)
    unsurveyed = _survey(survey, new, patients, heatmaps, progress)
    report: Scores = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "lobule": version("lobule"),
        "model": {"name": name, "hash": model_hash},
        "about": about,
        "cohort": {
            "slides": len(cases),
            "statuses": count_statuses([result.status for result in results]),
            "scored": len(scored),
            "unlabelled": len(new) - len(scored),
            "patient_not_named": sum(case.patient is None for case in scored),
            "seen_in_training": dict(not_new),
            "outlines_not_compared": unsurveyed,
        },
        **_scores(scored, slides, answers, survey, columns),
        "classifiers": list(classifiers or ()),
    }
    correct = dict(zip((case.id for case in scored), slides.correct.tolist(), strict=True))
    rows = [_row(case, answers[case.id], correct, not_new) for case in cases]

    sample, outlined = survey.sample()
    maps = map_patches(sample, network, progress) if network and sample else None
    progress("Writing the report", 0, 1)

    def pictured(shown: Sequence[Case]) -> list[tuple[Case, Answer, Pair | None]]:
        return [(c, answers[c.id], slide_pair(c, heatmaps.get(c.id), labels)) for c in shown]

    wrong = survey.worst(report["patches"]["two_classes"]) if report["patches"] else []
    write_outputs(
        out,
        report,
        rows,
        undiagnosed=[(result.slide, result.reason) for result in results if not result.diagnosis],
        worst_slides=pictured(_worst(scored, slides)),
        worst_patches=[(p, patch_pair(p, heatmaps[p.case.id].patch_um, network)) for p in wrong],
        outlined_slides=pictured(_least_overlap(new, report["overlap_by_slide"])),
        maps=maps,
        maps_outlined=outlined,
    )
    progress("Writing the report", 1, 1)
    return report


def _observe(
    cases: Sequence[Case], answers: Mapping[str, Answer], patients: Mapping[str, int]
) -> Observations:
    results = [answers[case.id] for case in cases]
    return observe(
        [case.label for case in cases if case.label],
        [[getattr(result, f"p_{name}") for name in DIAGNOSES] for result in results],
        [result.status for result in results],
        [patients[case.id] for case in cases],
        [result.diagnosis for result in results],
    )


def _survey(
    survey: PatchSurvey,
    cases: Sequence[Case],
    patients: Mapping[str, int],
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
            survey.add(case, patients[case.id], heatmap)
        except LobuleError as error:
            if case.annotations:
                missed[case.id] = str(error)
    progress("Scoring patches", len(cases), len(cases))
    return missed


def _scores(
    scored: Sequence[Case],
    slides: Observations,
    answers: Mapping[str, Answer],
    survey: PatchSurvey,
    columns: Columns,
) -> Scores:
    ids = [case.id for case in scored]
    statuses = np.array([answers[name].status for name in ids], str)
    patches, owners = survey.observations() if survey.ids else (slides[:0], np.zeros(0, int))
    by: Scores = {}
    for column, cells in columns.groups.items():
        for group in in_natural_order({cells[name] for name in (*ids, *survey.ids)}):
            levels = by.setdefault(column, {}).setdefault(group, {})
            if (rows := np.array([cells[name] == group for name in ids], bool)).any():
                levels["slides"] = score_slides(slides[rows], statuses[rows].tolist())
            if (
                rows := np.array([cells[name] == group for name in survey.ids], bool)[owners]
            ).any():
                levels["patches"] = score_observations(patches[rows])
    unread = {"outlined_but_unread": survey.unread}
    return {
        "slides": score_slides(slides, statuses.tolist()) if ids else None,
        "patches": score_observations(patches) | unread if len(patches) else None,
        "overlap": survey.overlap_scores(),
        "overlap_by_slide": dict(zip(survey.ids, map(slide_overlap, survey.overlaps), strict=True)),
        "by": by,
        "readers": {
            column: compare_reader(slides, ids, said)
            for column, said in columns.readers.items()
            if not said.keys().isdisjoint(ids)
        },
    }


def _row(
    case: Case, result: Answer, correct: Mapping[str, bool], not_new: Mapping[str, str]
) -> Scores:
    return dict(result) | {
        "patient": case.patient,
        "label": case.label,
        "scored": int(case.id in correct),
        "correct": int(correct[case.id]) if case.id in correct else None,
        "not_scored_because": not_new.get(case.id, "" if case.label else "It has no label."),
    }


def _worst(cases: Sequence[Case], seen: Observations) -> list[Case]:
    """Missed cancers first, and of those the ones with status ok; then false cancers."""
    missed, false = seen.cancer & ~seen.called_cancer, ~seen.cancer & seen.called_cancer
    order = np.lexsort((np.nan_to_num(seen.probabilities.max(axis=1)), seen.ok, false, missed))
    wrong = (seen.diagnosed & ~seen.correct)[order]
    return [cases[index] for index in order[wrong][::-1][:WORST_SLIDES]]


def _least_overlap(cases: Sequence[Case], overlaps: Mapping[str, Scores]) -> list[Case]:
    def least(case: Case) -> float:
        lesions = overlaps[case.id].values()
        return float(min((found["dice"] for found in lesions if found["outlined_mm2"]), default=1))

    return sorted((c for c in cases if c.id in overlaps), key=least)[:OUTLINED_SLIDES_SHOWN]
