"""What OUT's tables say of its slides: their cases, their reports and their other columns."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lobule.audits.grouping import ReportedCase, group_cases, report_cells
from lobule.audits.own_wordings import WORDINGS, Wordings, read_wordings
from lobule.audits.settings import SETTINGS, read_settings
from lobule.cohorts import CohortRow, gather_rows
from lobule.errors import LobuleError
from lobule.tables import name_key
from lobule.viewer.results import stamp_of

_FACTS = ("case", "patient", "site", "fold")


@dataclass(frozen=True)
class Reports:
    """The tables as they were at one moment."""

    rows: dict[str, CohortRow] = field(default_factory=dict)  # by id
    wordings: Wordings = field(default_factory=Wordings)
    report_columns: Sequence[str] = ()
    problems: list[str] = field(default_factory=list)
    stamp: str = ""

    @cached_property
    def cases(self) -> dict[str, ReportedCase]:
        """Each slide's case, by the slide's id."""
        cases = group_cases(self.rows.values(), self.report_columns)
        return {slide: case for case in cases for slide in case.slides}

    def case_of(self, slide_id: str) -> ReportedCase:
        return self.cases.get(slide_id) or ReportedCase(slide_id, (slide_id,))


class ReportFiles:
    """Follows the tables as they change. Raises LobuleError if `cohort` is faulty."""

    def __init__(self, out: Path, cohort: Path | None = None) -> None:
        self._out = out
        self._given = gather_rows(cohort) if cohort else []
        self._reports: Reports | None = None
        self._reading = threading.Lock()

    def now(self) -> Reports:
        with self._reading:
            stamp = " ".join(stamp_of(self._out / f) for f in ("cohort.csv", WORDINGS, SETTINGS))
            if self._reports is None or self._reports.stamp != stamp:
                self._reports = self._read(stamp)
            return self._reports

    def _read(self, stamp: str) -> Reports:
        table, own = self._out / "cohort.csv", self._out / WORDINGS
        rows: dict[str, CohortRow] = {}
        wordings, problems = Wordings(), []
        report_columns: Sequence[str] = ()
        try:
            rows = {row.id: row for row in gather_rows(table)} if table.exists() else {}
            report_columns = read_settings(self._out).report_columns
            wordings = Wordings(read_wordings(own)) if own.exists() else wordings
        except (LobuleError, OSError) as error:
            problems.append(f"Some reports cannot be shown: {error}")
        ids = {row.slide: row.id for row in rows.values()}
        for given in self._given:
            name = ids.get(given.slide, given.id)
            rows[name] = _amended(rows[name], given, report_columns) if name in rows else given
        return Reports(rows, wordings, report_columns, problems, stamp)


def _amended(row: CohortRow, given: CohortRow, report_columns: Sequence[str]) -> CohortRow:
    """The row with the cells that `given` fills in, and no other change."""
    spellings = {name_key(header): header for header in row.columns}
    spellings |= {name_key(h): row.headers.get(name, name) for name, h in given.headers.items()}
    report = report_cells(given, report_columns) or report_cells(given)
    columns = dict(row.columns)
    if report:  # the new report replaces the old, whichever column that was in
        columns |= dict.fromkeys(report_cells(row, report_columns), "")
        header = next(iter(report_columns), "reported")
        columns[spellings.get(name_key(header), header)] = "; ".join(report.values())
    for header, cell in given.columns.items():
        if cell and header not in report:
            columns[spellings.get(name_key(header), header)] = cell
    case, patient, site, fold = (given if given.column(name) else row for name in _FACTS)
    return replace(
        row,
        case=case.case,
        patient=patient.patient or given.patient,
        site=site.site,
        fold=fold.fold,
        columns=columns,
        headers={name: name for name in given.headers} | dict(row.headers),
    )
