"""Where the line is drawn through the ranked cases, and what is known of the cancers below it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from lobule.audits.cases import FLAGS, AuditedCase, as_if_benign, urgency
from lobule.errors import LobuleError
from lobule.statistics import Figure, proportion


@dataclass(frozen=True)
class Cut:
    """The first `pulled` cases are to be reviewed. The other counts are of cases below the line."""

    pulled: int
    possible_missed_cancers: int
    other_flags: int
    not_reported_as_cancer: int
    expected_cancers: float  # among those: the sum of their probabilities, whatever the reports say
    caught: Figure  # reported cancers that would be above the line, had they been reported benign

    def describe(self) -> list[str]:
        """What is known of the cancers below the line, in sentences."""
        flags = self.possible_missed_cancers + self.other_flags
        sentences = [
            f"Flags left below the line: {flags}, of which possible missed cancers: "
            f"{self.possible_missed_cancers}."
            if flags
            else "No flag is left below the line."
        ]
        caught = self.caught
        if caught["value"] is None:
            sentences.append("No case was reported as cancer, so the line cannot be tried on any.")
        else:
            sentences.append(
                f"Had the {caught['of']} reported cancers been reported benign, {caught['count']} "
                f"would be above the line: {caught['value']:.0%} (95% interval "
                f"{caught['low']:.0%} to {caught['high']:.0%}). Cancers that a pathologist missed "
                "are subtler, so expect more of those to lie below it."
            )
        if self.not_reported_as_cancer:
            sentences.append(
                f"Below it, cases not reported as cancer: {self.not_reported_as_cancer}. The "
                f"model's probabilities for them add up to {self.expected_cancers:.1f} cancers, a "
                "figure that ignores the reports and needs a model calibrated to the laboratory."
            )
        return sentences


def cases_allowed(workload: str | float, total: int) -> int:
    """The cases in a workload such as `5%`, 0.05 or 20, rounded up. Raises LobuleError."""
    found = re.fullmatch(r"(\d{0,9}[.,]?\d{1,20}) ?(%?)", str(workload).strip())
    amount = Fraction(found[1].replace(",", ".")) if found else Fraction(0)
    if found and found[2] and 0 < amount <= 100:
        return math.ceil(total * amount / 100)
    if found and not found[2] and 0 < amount < 1:
        return math.ceil(total * amount)
    if found and not found[2] and found[1].isdecimal() and amount:
        return min(int(amount), total)
    raise LobuleError(
        f"The workload cannot be {workload}. Give a share, such as 5%, or a number of cases."
    )


def draw_line(ranked: Sequence[AuditedCase], workload: str | float | None) -> Cut:
    """Cut the ranked cases at the workload or, with none, after the last flag."""
    if workload is None:
        pulled = sum(case.finding in FLAGS for case in ranked)
    else:
        pulled = cases_allowed(workload, len(ranked))
    below = ranked[pulled:]
    missed = sum(case.finding == "possible_missed_cancer" for case in below)
    unreported = [case for case in below if not case.reports_cancer]
    cancers = [case for case in ranked if case.reports_cancer]
    trials = [as_if_benign(case) for case in cancers]
    if workload is None:
        caught = sum(trial.finding in FLAGS for trial in trials)
    else:
        last = urgency(ranked[pulled - 1])
        caught = sum(not below or urgency(trial) < last for trial in trials)
    return Cut(
        pulled=pulled,
        possible_missed_cancers=missed,
        other_flags=sum(case.finding in FLAGS for case in below) - missed,
        not_reported_as_cancer=len(unreported),
        expected_cancers=sum(case.p_cancer or 0 for case in unreported),
        caught=proportion(caught, len(cancers)),
    )
