"""A case's slides set against its report: the finding, and how urgent it is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lobule.audits.grouping import ReportedCase, natural_key
from lobule.audits.own_wordings import Wordings
from lobule.audits.summaries import Summary
from lobule.audits.terms import REPORTED_CANCERS, Reported
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis

Finding = Literal[
    "possible_missed_cancer",
    "possible_missed_invasion",
    "cancer_not_seen",
    "incomplete",
    "unknown_report",
    "agrees",
]
FINDINGS: dict[Finding, str] = {  # the most urgent first
    "possible_missed_cancer": "Possible missed cancer",
    "possible_missed_invasion": "Possible missed invasion",
    "cancer_not_seen": "Cancer not seen",
    "incomplete": "Incomplete",
    "unknown_report": "Unknown report",
    "agrees": "Agrees",
}
DISAGREEMENTS: tuple[Finding, ...] = tuple(FINDINGS)[:3]
FLAGS: tuple[Finding, ...] = (*DISAGREEMENTS, "incomplete")
_URGENCY = {finding: place for place, finding in enumerate(FINDINGS)}

# Among this many slides, one unsure call that leaves the case below this probability is no flag.
MANY_SLIDES, CHANCE_BELOW = 4, 0.25
_SUREST = 0.999  # no slide's odds count for more than this probability's


@dataclass(frozen=True, slots=True)
class AuditedCase:
    """What the audit found on one case."""

    case: ReportedCase
    reported: Reported | None  # None: the report is blank or was not understood
    slides: tuple[Summary, ...]  # those that have a result, the gravest first
    p_cancer: float | None  # allowed for the number of slides; None if none was diagnosed
    p_invasive: float | None
    finding: Finding
    reason: str

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def diagnosis(self) -> Diagnosis | None:
        return self.slides[0].diagnosis if self.slides else None

    @property
    def reports_cancer(self) -> bool:
        return self.reported is not None and self.reported.category in REPORTED_CANCERS

    @property
    def slide_keys(self) -> list[tuple[str, str]]:
        """The id and the fingerprint of each slide whose file could be read."""
        return [(slide.id, slide.fingerprint) for slide in self.slides if slide.fingerprint]

    @property
    def fingerprints(self) -> list[str]:
        return sorted({slide.fingerprint for slide in self.slides} - {""})


def audit_cases(
    cases: Iterable[ReportedCase], summaries: Mapping[str, Summary], wordings: Wordings
) -> list[AuditedCase]:
    """The cases, the most urgent first."""
    return sorted((audit_case(case, summaries, wordings) for case in cases), key=urgency)


def audit_case(
    case: ReportedCase, summaries: Mapping[str, Summary], wordings: Wordings
) -> AuditedCase:
    """Judge one case. A slide that is not among the summaries counts as missing."""
    found = [summaries[slide] for slide in case.slides if slide in summaries]
    slides = tuple(sorted(found, key=_gravity, reverse=True))
    read = [slide for slide in slides if slide.diagnosis]
    reported = wordings.gravest(case.reports)
    p_cancer = case_probability([slide.p_cancer for slide in read])
    p_invasive = case_probability([slide.p_invasive for slide in read])
    cancer = _beyond_chance(read, CANCERS, p_cancer)
    invasion = _beyond_chance(read, ("invasive",), p_invasive)
    diagnosis = slides[0].diagnosis if slides else None
    finding, reason = _finding(case, reported, diagnosis, cancer, invasion, _gaps(case, summaries))
    return AuditedCase(case, reported, slides, p_cancer, p_invasive, finding, reason)


def as_if_benign(audited: AuditedCase) -> AuditedCase:
    """The case as it would be judged, had it been reported benign."""
    summaries = {slide.id: slide for slide in audited.slides}
    return audit_case(replace(audited.case, reports=("benign",)), summaries, Wordings())


def case_probability(probabilities: Sequence[float]) -> float | None:
    """The probability whose odds are the mean of the slides' odds.

    That is Bayes' rule if a case is no likelier to be a cancer for having more slides, and its
    cancer need show on only one. So twelve slides at 10% give 10%, not 72%.
    """
    if len(probabilities) < 2:
        return probabilities[0] if probabilities else None
    capped = [min(probability, _SUREST) for probability in probabilities]
    odds = sum(probability / (1 - probability) for probability in capped) / len(capped)
    return odds / (1 + odds)


def _gravity(slide: Summary) -> tuple[int, float]:
    return DIAGNOSES.index(slide.diagnosis) if slide.diagnosis else -1, slide.p_cancer


def _beyond_chance(
    slides: Sequence[Summary], diagnoses: Sequence[Diagnosis], probability: float | None
) -> bool:
    """Whether the case has such a diagnosis. Only one unsure slide among many is ever set aside."""
    calls = [slide for slide in slides if slide.diagnosis in diagnoses]
    if len(calls) != 1:
        return bool(calls)
    return (
        calls[0].status == "ok" or len(slides) < MANY_SLIDES or (probability or 0) >= CHANCE_BELOW
    )


def _gaps(case: ReportedCase, summaries: Mapping[str, Summary]) -> str:
    """Sentences on the slides that were not read whole; empty if all were."""
    gaps = []
    for name in case.slides:
        slide = summaries.get(name)
        if slide is None:
            gaps.append(f"{name} has not been diagnosed.")
        elif slide.diagnosis is None:
            gaps.append(f"{name}: {slide.reason}")
        elif slide.partly_unread:
            gaps.append(f"Part of {name} went unread.")
    more = [f"{len(gaps) - 3} more were not read whole."] if len(gaps) > 3 else []
    return " ".join(gaps[:3] + more)


def _finding(
    case: ReportedCase,
    reported: Reported | None,
    diagnosis: Diagnosis | None,
    cancer: bool,
    invasion: bool,
    gaps: str,
) -> tuple[Finding, str]:
    category = reported.category if reported else None
    # A call that is too weak to dispute a report is still enough to bear one out.
    if gaps and not (cancer or (category in REPORTED_CANCERS and diagnosis in CANCERS)):
        return "incomplete", gaps
    finding: Finding = "agrees"
    reason = ""
    if category is None:
        finding = "unknown_report"
        reason = "The report's wording is not known." if case.reports else "There is no report."
    elif category not in REPORTED_CANCERS and cancer:
        finding = "possible_missed_cancer"
    elif category == "dcis" and invasion:
        finding = "possible_missed_invasion"
    elif category in (*REPORTED_CANCERS, "b4") and diagnosis not in CANCERS:
        finding = "cancer_not_seen"
    elif category == "invasive" and diagnosis == "dcis":
        finding, reason = "cancer_not_seen", "DCIS was seen, but not the reported invasion."
    elif (category, diagnosis) == ("dcis", "invasive") or (
        category not in REPORTED_CANCERS and diagnosis in CANCERS
    ):
        reason = f"One unsure call among {len(case.slides)} slides is no more than chance."
    return finding, f"{reason} {gaps}".strip()


def urgency(audited: AuditedCase) -> tuple[int, int, float, tuple[str, str]]:
    """A key to sort by: the finding, then how likely it is that the report is wrong."""
    category = audited.reported.category if audited.reported else None
    p_cancer, p_invasive = audited.p_cancer or 0, audited.p_invasive or 0
    if audited.finding == "cancer_not_seen":
        tier, doubt = int(audited.diagnosis in CANCERS), 1 - p_cancer
    elif category == "dcis":
        tier, doubt = 2, p_invasive
    elif audited.reports_cancer:
        tier, doubt = 3, 1 - p_cancer
    else:  # after a B4, the patient is being investigated already
        tier, doubt = int(category == "b4"), p_cancer
    return _URGENCY[audited.finding], tier, -doubt, natural_key(audited.name)
