"""An audit's whole outcome, as `lobule.audit` returns it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lobule.audits.cases import AuditedCase, Finding
from lobule.audits.grouping import text_key
from lobule.audits.outcomes import Reviewed
from lobule.audits.own_wordings import Wordings
from lobule.audits.workload import Cut

CASES, PAGE = "cases.csv", "audit.html"


@dataclass(frozen=True)
class Audit:
    """The cases of one table, the most urgent first."""

    table: Path
    out: Path
    cases: list[AuditedCase]
    cut: Cut
    reviews: dict[str, Reviewed]  # by the case's name
    unknown_reports: dict[str, int]  # the cases under each wording that is not known
    models: list[str]  # the hashes of the models that diagnosed the slides

    @property
    def findings(self) -> Counter[Finding]:
        return Counter(case.finding for case in self.cases)

    @property
    def pulled(self) -> list[AuditedCase]:
        """The cases to review."""
        return self.cases[: self.cut.pulled]

    @property
    def page(self) -> Path:
        return self.out / PAGE


def count_unknown(cases: list[AuditedCase], wordings: Wordings) -> dict[str, int]:
    """The wordings that leave a case's report unknown, the commonest first."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for audited in cases:
        if audited.reported is None:
            unknown = (text for text in audited.case.reports if wordings.meaning(text) is None)
            counts.update({spellings.setdefault(text_key(text), text) for text in unknown})
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
