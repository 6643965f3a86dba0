"""The order in which a second reader meets the slides, and what blind mode keeps from them."""

import re
import secrets
import time
from typing import Any, Literal

from lobule.cohorts import Case
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis, Label, diagnoses_meant_by
from lobule.viewer.results import Entry, Results
from lobule.viewer.reviews import Reviews, SlideKey

Group = Literal["missed", "disagreement", "review", "undiagnosed", "rest"]
_ORDER: tuple[Group, ...] = ("missed", "disagreement", "review", "undiagnosed", "rest")
_SCAN_SECONDS = 0.4
_REST_PER_SCAN = 10  # so that following 10,000 results leaves the time to the tiles


def group_of(entry: Entry, reported: Label | None) -> Group:
    if entry.diagnosis is None:
        return "undiagnosed"
    if reported and entry.diagnosis not in diagnoses_meant_by(reported):
        missed = entry.diagnosis in CANCERS and not _is_cancer(reported)
        return "missed" if missed else "disagreement"
    return "review" if entry.status == "review" else "rest"


def priority(entry: Entry, reported: Label | None) -> tuple[int, int, float]:
    """Lowest first: by group, then by what is at stake, then by the probability of cancer."""
    group = group_of(entry, reported)
    stakes = 0
    if group == "disagreement" and reported and entry.diagnosis:
        # Cancer or not matters most, then in situ or invasive, then normal or benign.
        stakes = _is_cancer(reported) * (1 if entry.diagnosis in CANCERS else 2)
    return _ORDER.index(group), -stakes, -sum(entry.probabilities[2:])


def _is_cancer(label: Label) -> bool:
    return diagnoses_meant_by(label)[0] in CANCERS


def _by_name(entry: Entry) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), entry.id.casefold()), entry.id


class Worklist:
    """One reader's view of the results. `locked` holds blind mode on."""

    def __init__(self, results: Results, reviews: Reviews, reader: str, locked: bool) -> None:
        self.results, self.reviews, self.reader, self.locked = results, reviews, reader, locked
        self._run = secrets.token_hex(4)
        self._next_scan = 0.0

    @property
    def blind(self) -> bool:
        return self.locked or self.reviews.is_blind(self.reader)

    def row(self, entry: Entry) -> dict[str, Any]:
        return self._row(entry, self.blind, self.reviews.diagnoses(self.reader))

    def hides(self, entry: Entry) -> bool:
        return bool(self.row(entry)["hidden"])

    def state(self, since: str = "") -> dict[str, Any]:
        """Every row in order; only the version, if nothing has changed `since` that one."""
        self._scan_if_due()
        results, blind, last_review = self.results, self.blind, self.reviews.last_number()
        version = f"{self._run}-{results.revision}-{last_review}-{blind}"
        if version == since:
            return {"version": version, "loading": results.loading}
        entries = sorted(results.entries.values(), key=_by_name)
        if not blind:
            entries.sort(key=lambda entry: priority(entry, self._case(entry).label))
        diagnosed = self.reviews.diagnoses(self.reader)
        return {
            "version": version,
            "loading": results.loading,
            "folder": results.out.name,
            "reader": self.reader,
            "blind": blind,
            "locked": self.locked,
            "last_review": last_review,
            "waiting": len(results.cases.keys() - results.entries.keys()),
            "problems": results.problems,
            "rows": [self._row(entry, blind, diagnosed) for entry in entries],
        }

    def _scan_if_due(self) -> None:
        start = time.monotonic()
        if self.results.loading or start >= self._next_scan:
            self.results.scan(_SCAN_SECONDS)
            self._next_scan = start + _REST_PER_SCAN * min(time.monotonic() - start, 1)

    def _case(self, entry: Entry) -> Case:
        return self.results.cases.get(entry.id) or Case(entry.id, entry.folder)

    def _row(
        self, entry: Entry, blind: bool, diagnosed: dict[SlideKey, Diagnosis | None]
    ) -> dict[str, Any]:
        case = self._case(entry)
        row = {
            "id": entry.id,
            "stamp": entry.stamp,
            "patient": case.patient,
            "site": case.site,
            "pictured": entry.status not in ("failed", "damaged"),
            "reviewed": diagnosed.get(entry.key),
            "hidden": blind and entry.key not in diagnosed,
        }
        told = {"status": entry.status, "reason": entry.reason}
        if row["hidden"]:
            # A file that cannot be read has no answer to give away, and the reader must be told.
            unread = entry.status in ("failed", "damaged")
            return row | (told | {"group": "undiagnosed"} if unread else {"group": "hidden"})
        shares = dict(zip(DIAGNOSES, entry.probabilities, strict=False))
        return row | {
            **told,
            "group": group_of(entry, case.label),
            "reported": case.label,
            "diagnosis": entry.diagnosis,
            "probability": round(shares[entry.diagnosis], 4) if entry.diagnosis else None,
        }
