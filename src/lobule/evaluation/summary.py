"""An evaluation in words, for the terminal and for model cards."""

from collections.abc import Mapping
from typing import cast

from lobule.evaluation.records import Counts, Evaluation, Recalibration, Scores
from lobule.statistics import Figure

# Each has a figure for the four diagnoses, one for cancer against not, or both.
HEADLINES = {
    "Accuracy": ("accuracy", "malignant_accuracy"),
    "Balanced accuracy": ("balanced_accuracy", "malignant_balanced_accuracy"),
    "Kappa": ("kappa", "malignant_kappa"),
    "AUC": (None, "malignant_auc"),
    "Accuracy among ok": ("accuracy_among_ok", "malignant_accuracy_among_ok"),
}
BEFORE_AND_AFTER = {
    "Balanced accuracy, four classes": "balanced_accuracy",
    "Balanced accuracy, cancer or not": "malignant_balanced_accuracy",
    "Share with status ok": "share_ok",
    "Accuracy among ok": "accuracy_among_ok",
    "Cancers missed with status ok": "missed_cancers_ok",
}


def number(value: float) -> str:
    """To two decimals, but a rare error is never rounded away."""
    nearly_whole = value not in (0, 1) and round(value, 2) in (0, 1)
    decimals = 3 if nearly_whole else 2
    return f"{value + 0.0:.{decimals}f}".replace("-", "−")


def in_words(figure: Figure) -> str:
    """Such as "0.62 (0.40 to 0.80)", or a dash for a figure that is not defined."""
    value, low, high = figure["value"], figure["low"], figure["high"]
    if value is None or low is None or high is None:
        return "–"
    return f"{number(value)} ({number(low)} to {number(high)})"


def whose(counts: Counts) -> str:
    """Such as "of 15 patients". A slide without a patient is not counted as one."""
    patients = f"{counts['patients']} patient{'' if counts['patients'] == 1 else 's'}"
    if not counts["without_patient"]:
        return f"of {patients}"
    if not counts["patients"]:
        return "whose patients are not known"
    return f"of {patients}, but for {counts['without_patient']} whose patient is not known"


def verdict(recalibration: Recalibration) -> str:
    """Which of its two calibrations `lobule calibrate` saved, and why."""
    if recalibration["kept_refitted"]:
        return "The refitted probabilities did no worse on the patients left out, and are kept."
    refitted = recalibration["refitted"]
    return (
        "Refitted probabilities did worse on the patients left out (balanced accuracy "
        f"{in_words(refitted['balanced_accuracy'])} in four classes, and "
        f"{in_words(refitted['malignant_balanced_accuracy'])} for cancer or not), so the model "
        "keeps its own. Only the limits of `ok`, and what is familiar, were fitted."
    )


def describe(report: Evaluation) -> list[str]:
    """The report's main figures, as lines of text."""
    cohort, slides = report["cohort"], report["slides"]
    statuses = ", ".join(f"{count} {name}" for name, count in cohort["statuses"].items() if count)
    lines = [f"Slides: {cohort['slides']} ({statuses}). Scored: {cohort['scored']}."]
    if seen := len(cohort["seen_in_training"]):
        lines.append(f"Not scored, as the model was trained on them or on their patients: {seen}.")
    if cohort["unlabelled"]:
        lines.append(f"Not scored as slides, for want of a label: {cohort['unlabelled']}.")
    if slides and (recalibration := report["recalibration"]):
        lines.append(f"Slides {whose(slides)}, each left out in turn (95% intervals):")
        lines.append(_row("", "Before", "After"))
        for title, name in BEFORE_AND_AFTER.items():
            lines.append(_row(title, _cell(recalibration["before"], name), _cell(slides, name)))
        return [*lines, verdict(recalibration)]
    if slides:
        missed = slides["missed_cancers_ok"]
        lines += _headlines("Slides", slides)
        lines.append(f"  Share with status ok: {in_words(slides['share_ok'])}")
        lines.append(
            f"  Cancers called normal or benign with status ok: {missed['count']} of {missed['of']}"
        )
    if report["patches"]:
        lines += _headlines("Patches", report["patches"])
    return lines


def _headlines(level: str, scores: Scores) -> list[str]:
    lines = [f"{level} {whose(scores)} (95% intervals):", _row("", "Four classes", "Cancer or not")]
    for title, (in_four, in_two) in HEADLINES.items():
        if in_two in scores:
            lines.append(_row(title, _cell(scores, in_four), _cell(scores, in_two)))
    return lines


def _cell(scores: Mapping[str, object], name: str | None) -> str:
    return in_words(cast(Figure, scores[name])) if name else ""


def _row(title: str, first: str, second: str) -> str:
    return f"  {title:<34}{first:<24}{second}"
