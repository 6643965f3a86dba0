"""The audit's tables: agreement by what was reported, and findings by any column."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lobule.audits.cases import DISAGREEMENTS, AuditedCase, Finding
from lobule.audits.grouping import natural_key, text_key
from lobule.audits.terms import CATEGORY_TITLES
from lobule.labels import Diagnosis
from lobule.statistics import Figure, proportion

BLANK = "(blank)"
MOST_GROUPS, MOST_GROUPS_UNASKED = 200, 24
_DATE = re.compile(r"(\d{4}-\d\d)-\d\d(?:[ T][\d:.]+)?")


@dataclass(frozen=True)
class Tally:
    """Counts over some of the cases."""

    title: str
    cases: int
    diagnoses: Counter[Diagnosis | None]
    findings: Counter[Finding]
    agreement: Figure  # among the cases that are neither incomplete nor of unknown report
    confirmed: int  # missed cancers and invasions that a review bore out


def tally(title: str, cases: Sequence[AuditedCase], confirmed: set[str]) -> Tally:
    findings = Counter(case.finding for case in cases)
    compared = findings["agrees"] + sum(findings[finding] for finding in DISAGREEMENTS)
    return Tally(
        title=title,
        cases=len(cases),
        diagnoses=Counter(case.diagnosis for case in cases),
        findings=findings,
        agreement=proportion(findings["agrees"], compared),
        confirmed=sum(case.name in confirmed for case in cases),
    )


def by_report(cases: Iterable[AuditedCase]) -> list[tuple[str, list[AuditedCase]]]:
    """The cases by what was reported, the mildest first. A B3 lesion goes by its own name."""
    groups = defaultdict(list)
    for case in cases:
        if (reported := case.reported) is None:
            groups[len(CATEGORY_TITLES), "Unknown"].append(case)
        else:
            title = f"B3: {reported.lesion}" if reported.lesion else None
            groups[reported.gravity, title or CATEGORY_TITLES[reported.category]].append(case)
    return [(title, members) for (_, title), members in sorted(groups.items())]


def by_column(cases: Sequence[AuditedCase], header: str) -> list[tuple[str, list[AuditedCase]]]:
    """The cases by their cell in a column. Dates such as 2026-03-14 go by month."""
    groups: dict[str, tuple[str, list[AuditedCase]]] = {}
    for case in cases:
        cell = dict(case.case.columns).get(header, "")
        if date := _DATE.fullmatch(cell):
            cell = date[1]
        groups.setdefault(text_key(cell), (cell or BLANK, []))[1].append(case)
    ordered = sorted(groups.values(), key=lambda group: (group[0] == BLANK, natural_key(group[0])))
    if len(ordered) <= MOST_GROUPS:
        return ordered
    rest = [case for _, members in ordered[MOST_GROUPS:] for case in members]
    return [*ordered[:MOST_GROUPS], (f"({len(ordered) - MOST_GROUPS} others)", rest)]


def plain_columns(cases: Sequence[AuditedCase], headers: Iterable[str]) -> list[str]:
    """Those of the headers that divide the cases into a few groups."""
    most = min(MOST_GROUPS_UNASKED, len(cases) - 1)
    return [header for header in headers if 2 <= len(by_column(cases, header)) <= most]
