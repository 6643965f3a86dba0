"""The cases in the order in which a second reader meets them, and what blind mode hides."""

import secrets
import threading
import time
from collections.abc import Iterable
from typing import Any

from lobule.audits.cases import FINDINGS, AuditedCase, audit_case, audit_cases
from lobule.audits.grouping import natural_key
from lobule.audits.summaries import Summary
from lobule.reviews import History, Reviews, reader_key
from lobule.viewer.reports import ReportFiles, Reports
from lobule.viewer.results import Results

Json = dict[str, Any]
_GROUPS = {group: n for n, group in enumerate([*list(FINDINGS)[:-1], "review", "rest"])}
_UNREADABLE = ("failed", "damaged")
_FIRST_SCAN_SECONDS, _SCAN_SECONDS = 0.1, 2
_REST_PER_SCAN = 10  # so that following 10,000 results leaves the time to the tiles


def group_of(audited: AuditedCase) -> str:
    """The audit's finding; where there is nothing to dispute, whether the model is unsure."""
    unreported = audited.finding == "unknown_report" and not audited.case.reports
    if audited.finding == "agrees" or unreported:
        return "review" if _status(audited) == "review" else "rest"
    return audited.finding


def _status(audited: AuditedCase) -> str:
    """A cancer's is that of its slide. Any slide's trouble unsettles a milder answer."""
    if audited.diagnosis == "invasive":
        return audited.slides[0].status
    statuses = {slide.status for slide in audited.slides}
    return next(s for s in (*_UNREADABLE, "refused", "review", "ok") if s in statuses)


class Worklist:
    """One reader's view of the cases. `locked` holds blind mode on."""

    def __init__(
        self, results: Results, reports: ReportFiles, reviews: Reviews, reader: str, locked: bool
    ) -> None:
        self._results, self._reports, self._reviews = results, reports, reviews
        self._reader, self._reader_key, self.locked = reader, reader_key(reader), locked
        self._run = secrets.token_hex(4)
        self._next_scan = 0.0
        self._ranked: tuple[object, list[AuditedCase]] = (None, [])
        self._ranking = threading.Lock()
        self._shown: set[str] = set()  # known to be recorded

    @property
    def blind(self) -> bool:
        return self.locked or self._reviews.is_blind(self._reader)

    def case_of(self, slide_id: str) -> AuditedCase:
        """A slide's case as it is now, which needs no scan of the other cases."""
        reports = self._reports.now()
        case = reports.case_of(slide_id)
        entries = filter(None, map(self._results.look_for, case.slides))
        return audit_case(case, {entry.id: entry.summary for entry in entries}, reports.wordings)

    def hides(self, audited: AuditedCase) -> bool:
        return self.blind and not self._has_answered(audited, self._reviews.history())

    def is_unseen(self, audited: AuditedCase) -> bool:
        """Whether an answer given now is blind: nothing of the case is shown, or ever was."""
        shown = self._reviews.shown_to(self._reader)
        return self.hides(audited) and shown.isdisjoint(audited.fingerprints)

    def show(self, audited: AuditedCase) -> Json:
        """A case's row. Unless it is hidden, the reader now counts as having seen it."""
        return self._rows([audited], self._reports.now(), self._reviews.history(), self.blind)[0]

    def state(self, since: str = "") -> Json:
        """Every row in order; only the version, if nothing has changed `since` that one."""
        self._scan_if_due()
        results, reports = self._results, self._reports.now()
        blind, history, loading = self.blind, self._reviews.history(), results.loading
        version = f"{self._run}-{results.revision}-{reports.stamp}-{history.last_number}-{blind}"
        if version == since:
            return {"version": version, "loading": loading}
        cases = self._ranked_cases(reports)
        if blind:
            cases = sorted(cases, key=lambda case: natural_key(case.name))
        return {
            "version": version,
            "loading": loading,
            "folder": results.out.name,
            "reader": self._reader,
            "blind": blind,
            "locked": self.locked,
            "by_case": any(audited.case.named for audited in cases),
            "waiting": len(reports.rows.keys() - results.entries.keys()),
            "problems": reports.problems,
            "rows": self._rows(cases, reports, history, blind),
        }

    def _scan_if_due(self) -> None:
        start = time.monotonic()
        if self._results.loading or start >= self._next_scan:
            self._results.scan(_SCAN_SECONDS if self._next_scan else _FIRST_SCAN_SECONDS)
            self._next_scan = start + _REST_PER_SCAN * min(time.monotonic() - start, 1)

    def _ranked_cases(self, reports: Reports) -> list[AuditedCase]:
        with self._ranking:
            inputs = (self._results.revision, reports.stamp)
            if self._ranked[0] != inputs:
                summaries = {name: entry.summary for name, entry in self._results.entries.items()}
                cases = {case.slides: case for case in map(reports.case_of, summaries)}
                ranked = audit_cases(cases.values(), summaries, reports.wordings)
                self._ranked = inputs, sorted(ranked, key=lambda case: _GROUPS[group_of(case)])
            return self._ranked[1]

    def _has_answered(self, audited: AuditedCase, history: History) -> bool:
        return history.has_answered(self._reader_key, audited.name, audited.slide_keys)

    def _rows(
        self, cases: Iterable[AuditedCase], reports: Reports, history: History, blind: bool
    ) -> list[Json]:
        rows, shown = [], set()
        for audited in cases:
            if blind and not self._has_answered(audited, history):
                row = _hidden_row(audited, reports)
            else:
                row = _open_row(audited)
                shown.update(audited.fingerprints)
            answers = history.case_answers(audited.name, audited.slide_keys)
            entry = self._results.entries.get(row["slide"])
            row.update(stamp=entry and entry.stamp, reviewed=answers.get(self._reader_key))
            rows.append(row)
        # On disk before it is sent, so that no crash can make a seen case blind again.
        self._reviews.add_shown(self._reader, shown - self._shown)
        self._shown |= shown
        return rows


def _row(audited: AuditedCase, first: Summary) -> Json:
    found = {slide.id for slide in audited.slides}
    return {
        "name": audited.name,
        "slide": first.id,  # the one to open
        "slides": [slide for slide in audited.case.slides if slide in found],
        "pictured": first.status not in _UNREADABLE,
    }


def _open_row(audited: AuditedCase) -> Json:
    gravest, reported = audited.slides[0], audited.reported
    group = group_of(audited)
    return _row(audited, gravest) | {
        "hidden": False,
        "group": group,
        "columns": dict(audited.case.columns),
        "report": audited.case.words,
        "reported": reported and reported.category,
        "diagnosis": audited.diagnosis,
        "p_cancer": audited.p_cancer and round(audited.p_cancer, 4),
        "status": _status(audited),
        "reason": _reason(audited),
    }


def _reason(audited: AuditedCase) -> str:
    gravest = audited.slides[0]
    if len(audited.case.slides) == 1 and gravest.reason:
        return gravest.reason
    unreported = audited.finding == "unknown_report" and not audited.case.reports
    return gravest.reason if unreported else audited.reason or gravest.reason


def _hidden_row(audited: AuditedCase, reports: Reports) -> Json:
    """Any other column of the table might give the diagnosis away."""
    order = audited.case.slides.index
    first = min(audited.slides, key=lambda slide: (slide.status in _UNREADABLE, order(slide.id)))
    listed = reports.rows.get(first.id)
    facts = {name: listed.column(name) for name in ("patient", "site")} if listed else {}
    columns = {name: cell for name, cell in facts.items() if cell}
    row = _row(audited, first) | {"hidden": True, "group": "hidden", "columns": columns}
    # A file that cannot be read has no answer to give away, and the reader must be told.
    if first.status in _UNREADABLE:
        row |= {"group": "incomplete", "status": first.status, "reason": first.reason}
    return row
