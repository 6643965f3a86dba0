"""The one table by which a candidate is judged, in Markdown."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import shapely

from lobule.diagnosis.result import Conclusion
from lobule.evaluation.metrics import score
from lobule.evaluation.records import SlideScores
from lobule.evaluation.summary import in_words
from lobule.heatmap.lesions import find_lesions
from lobule.labels import CANCERS, DIAGNOSES
from lobule.outlines import read_outlines
from ready_model.coarse import COARSE
from ready_model.planting import ASSEMBLED, BLAND, FOCI_MM2, WIDE, focus_source
from ready_model.reading import Trial

Answers = list[tuple[Trial, Conclusion]]
Line = tuple[str, str]


def table(answers: Answers) -> str:
    of = defaultdict(list)
    for trial, result in answers:
        of[trial.sample.source].append((trial, result))
    lines = [
        *_bach(of["BACH"]),
        _coarse(of[COARSE]),
        *_other_fields(of["BreakHis"], of["TCGA"]),
        *_sections(of["sections"]),
        *(_foci(source, of[source]) for source in [*map(focus_source, FOCI_MM2), WIDE]),
        (f"Assembled: {BLAND}", _share(of[BLAND], _called_cancer, "called cancer")),
        (f"Assembled: {ASSEMBLED}", _assembled(of[ASSEMBLED])),
        *_scans(of["scans"]),
        *_other_organs(of["other sections"], of["other fields"]),
    ]
    return _markdown(lines)


def scans_table(answers: Answers) -> str:
    return _markdown(list(_scans(answers)))


def _markdown(lines: list[Line]) -> str:
    lines = [("Never trained on", "Result"), ("---", "---"), *lines]
    return "\n".join(f"| {tested} | {result} |" for tested, result in lines)


def _scores(answers: Answers) -> SlideScores:
    results = [result for _, result in answers]
    return score(
        [trial.sample.label for trial, _ in answers],
        [[r.p_normal, r.p_benign, r.p_dcis, r.p_invasive] for r in results],
        [result.status for result in results],
        [trial.sample.patient for trial, _ in answers],
        [result.diagnosis for result in results],
    )


def _bach(answers: Answers) -> Iterator[Line]:
    scores = _scores(answers)
    yield f"BACH, {len(answers)} fields: balanced accuracy", in_words(scores["balanced_accuracy"])
    yield "BACH: malignant AUC", in_words(scores["malignant_auc"])
    sensitivities = (scores["classes"][name]["sensitivity"] for name in DIAGNOSES)
    yield f"BACH: sensitivity for {', '.join(DIAGNOSES)}", "; ".join(map(in_words, sensitivities))
    trust = scores["share_ok"], scores["accuracy_among_ok"]
    yield "BACH: share `ok`; right among them", "; ".join(map(in_words, trust))
    yield "BACH: cancers called normal or benign with `ok`", _missed_with_ok(scores)


def _coarse(answers: Answers) -> Line:
    scores = _scores(answers)
    figures = "; ".join(in_words(scores[name]) for name in ("balanced_accuracy", "malignant_auc"))
    missed = f"{_missed_with_ok(scores)} cancers missed with `ok`"
    return f"{COARSE}: balanced accuracy; malignant AUC", f"{figures}; {missed}"


def _other_fields(breakhis: Answers, tcga: Answers) -> Iterator[Line]:
    scores = _scores(breakhis)
    title = f"BreakHis, {len(breakhis)} fields of {scores['patients']} patients"
    yield f"{title}: malignant AUC", in_words(scores["malignant_auc"])
    yield "BreakHis: cancers called normal or benign with `ok`", _missed_with_ok(scores)
    invasive = _share(tcga, lambda result: result.diagnosis == "invasive", "called invasive")
    yield "TCGA, small fields of invasive carcinoma", f"{invasive}; {_missed(tcga)}"


def _sections(answers: Answers) -> Iterator[Line]:
    for trial, result in answers:
        yield f"Cancer-free section: {trial.sample.name}", _described(result)


def _foci(source: str, answers: Answers) -> Line:
    return f"Assembled: {source}", _missed(answers)


def _assembled(answers: Answers) -> str:
    right = sum(result.diagnosis == trial.sample.label for trial, result in answers)
    return f"{right} of {len(answers)} right"


def _scans(answers: Answers) -> Iterator[Line]:
    for name in dict.fromkeys(trial.sample.name for trial, _ in answers):
        own = [(trial, result) for trial, result in answers if trial.sample.name == name]
        calls = ", ".join(f"{result.diagnosis} `{result.status}`" for _, result in own)
        if own[0][0].sample.path.with_suffix(".xml").exists():
            inside = ", ".join(f"{_cancer_in_outline(trial):.2f}" for trial, _ in own)
            detail = f"probability of cancer in the outline {inside}"
        else:
            counts = ", ".join(str(_cancer_lesions(trial)) for trial, _ in own)
            shares = ", ".join(f"{_coloured(result):.0%}" for _, result in own)
            detail = f"{shares} coloured as cancer, in {counts} lesions"
        yield f"Scanned cancer: {name}", f"{calls}; {detail}"


def _other_organs(sections: Answers, fields: Answers) -> Iterator[Line]:
    for kind, answers in (("sections", sections), ("fields", fields)):
        passed = _share(answers, lambda result: result.status == "ok", "`ok`")
        named = sum("another organ" in result.reason for _, result in answers)
        yield f"Other organs, {kind}", f"{passed}; {named} said to be perhaps of another organ"


def _described(result: Conclusion) -> str:
    return f"{result.diagnosis} `{result.status}`; {_coloured(result):.1%} coloured as cancer"


def _coloured(result: Conclusion) -> float:
    return sum(result.areas_mm2[name] for name in CANCERS) / result.tissue_mm2


def _called_cancer(result: Conclusion) -> bool:
    return result.diagnosis in CANCERS


def _share(answers: Answers, holds: Callable[[Conclusion], bool], words: str) -> str:
    return f"{sum(holds(result) for _, result in answers)} of {len(answers)} {words}"


def _missed(cancers: Answers) -> str:
    missed = [result for _, result in cancers if not _called_cancer(result)]
    passed = sum(result.status == "ok" for result in missed)
    return f"{len(missed)} of {len(cancers)} missed, {passed} with `ok`"


def _missed_with_ok(scores: SlideScores) -> str:
    missed = scores["missed_cancers_ok"]
    return f"{missed['count']} of {missed['of']}"


def _cancer_lesions(trial: Trial) -> int:
    return sum(lesion.diagnosis in CANCERS for lesion in find_lesions(trial.findings.heatmap))


def _cancer_in_outline(trial: Trial) -> float:
    heatmap = trial.findings.heatmap
    rows, columns = (np.indices(heatmap.tissue.shape) + 0.5) * heatmap.patch_um
    with trial.sample.open() as slide:
        outlines = read_outlines(trial.sample.path.with_suffix(".xml"), slide)
        tumour = shapely.union_all([outline.shape for outline in outlines])
        inside = shapely.contains_xy(tumour, columns / slide.mpp_x, rows / slide.mpp_y)
    cancer = heatmap.probabilities[..., 2:].sum(axis=-1)
    return float(np.average(cancer, weights=heatmap.tissue * inside))
