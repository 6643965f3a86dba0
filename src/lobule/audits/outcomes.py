"""What came of a case once someone had looked at it."""

from typing import Literal, NamedTuple

from lobule.audits.cases import AuditedCase
from lobule.labels import CANCERS
from lobule.reviews import Answer, History
from lobule.reviews.history import readings

Outcome = Literal[
    "missed_cancer_confirmed",
    "missed_invasion_confirmed",
    "report_overcalled",
    "b3_disputed",
    "readers_differ",
    "needs_more_work",
    "report_upheld",
    "reviewed",
    "not_reviewed",
]
OUTCOMES: dict[Outcome, str] = {  # the gravest first
    "missed_cancer_confirmed": "Missed cancer confirmed",
    "missed_invasion_confirmed": "Missed invasion confirmed",
    "report_overcalled": "Reported cancer or invasion not confirmed",
    "b3_disputed": "Reader and report differ on B3 or B4",
    "readers_differ": "Readers differ",
    "needs_more_work": "Needs more work",
    "report_upheld": "Report upheld",
    "reviewed": "Reviewed; the report is unknown",
    "not_reviewed": "Not reviewed",
}
ANSWER_TITLES: dict[Answer, str] = {
    "normal": "normal",
    "benign": "benign",
    "b3": "B3",
    "more_work": "needs more work",
    "dcis": "DCIS",
    "invasive": "invasive",
}


class Reviewed(NamedTuple):
    """The readers' verdict on a case."""

    outcome: Outcome
    answers: str = ""  # such as "Ana: DCIS; Ben: B3"
    notes: str = ""


def reviewed(audited: AuditedCase, history: History) -> Reviewed:
    """Judged by each reader's latest answer."""
    keys = audited.slide_keys
    answers = history.case_answers(audited.name, keys)
    subjects = [history.of_case(audited.name, keys), *map(history.of_slide, keys)]
    notes = [each.latest.note for reviews in subjects for each in readings(reviews).values()]
    outcomes = {_outcome(audited, answer) for answer in answers.values()} or {"not_reviewed"}
    said = []
    for key, answer in answers.items():
        name = history.readers[key]
        said.append(f"{name}: {ANSWER_TITLES[answer]}" if name else ANSWER_TITLES[answer])
    outcome: Outcome = outcomes.pop() if len(outcomes) == 1 else "readers_differ"
    return Reviewed(outcome, "; ".join(said), " ".join(filter(None, notes)))


def _outcome(audited: AuditedCase, answer: Answer) -> Outcome:
    if answer == "more_work":
        return "needs_more_work"
    if audited.reported is None:
        return "reviewed"
    category = audited.reported.category
    if not audited.reports_cancer:
        if answer in CANCERS:
            return "missed_cancer_confirmed"
        differ = category == "b4" or (answer == "b3") != (category == "b3")
        return "b3_disputed" if differ else "report_upheld"
    if (category, answer) == ("dcis", "invasive"):
        return "missed_invasion_confirmed"
    if answer not in CANCERS or (category, answer) == ("invasive", "dcis"):
        return "report_overcalled"
    return "report_upheld"
