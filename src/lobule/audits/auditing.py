"""Diagnose a table's slides, and set each case against its report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Unpack

from lobule.audits.cases import audit_cases
from lobule.audits.grouping import REPORT_COLUMNS, group_cases
from lobule.audits.outcomes import reviewed
from lobule.audits.outputs import check_outputs, write_audit
from lobule.audits.own_wordings import WORDINGS, Wordings, read_wordings, update_wordings
from lobule.audits.record import Audit, count_unknown
from lobule.audits.summaries import summarise
from lobule.audits.workload import cases_allowed, draw_line
from lobule.cohorts import CohortRow, gather_rows
from lobule.cohorts.row import some
from lobule.errors import LobuleError
from lobule.progress import silent
from lobule.reviews import Reviews
from lobule.runs.diagnosing import DiagnosisOptions, stream_diagnoses
from lobule.store.files import locked, writing
from lobule.tables import name_key


def audit(
    table: str | Path,
    out: str | Path,
    *,
    workload: str | float | None = None,
    report: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    wordings: str | Path | None = None,
    mpp: float | None = None,
    **options: Unpack[DiagnosisOptions],
) -> Audit:
    """Check a table's reports against its slides, and write cases.csv and audit.html into `out`.

    Returns the cases, the most urgent first. Results and reviews already in `out` are used.
    `workload` is what can be reviewed, such as "5%" or 20 cases; by default, every flag. `report`
    names the columns that hold the report, and `by` those to break the findings down by. `labels`
    says what wordings of your own mean, and `wordings` is a filled-in wordings.csv from elsewhere.
    The other options are those of `diagnose_all`.

    A bad slide makes its case `incomplete`. LobuleError is raised, before any slide is read, for a
    faulty table, option, model or output folder.
    """
    table, out = Path(table), Path(out)
    rows = gather_rows(table, mpp, out)
    our_names = {header: name for name, header in rows[0].headers.items()}  # as in OUT/cohort.csv
    report_columns = [our_names.get(header, header) for header in _headers(rows, report)]
    breakdowns = _headers(rows, by)
    cases = group_cases(rows, report_columns)
    if not any(case.reports for case in cases):
        raise LobuleError(
            f"{table} holds no reports. Give a table that has them in a column called "
            f"{' or '.join(REPORT_COLUMNS[:3])}, or name their column with --report."
        )
    if workload is not None:
        cases_allowed(workload, len(cases))
    check_outputs(out, table)
    given = (read_wordings(Path(wordings)) if wordings else {}) | dict(labels or {})
    _wordings(out, given)
    reviews = Reviews(out)
    reviews.history()

    summaries, models = {}, set()
    with closing(stream_diagnoses(rows, out, **options)) as results:
        for result in results:
            summaries[result.slide] = summarise(result)
            models.add(result.model_hash if result.diagnosis else "")

    # Both are read again: during a long run, people map wordings and review the first flags.
    meanings, history = _wordings(out, given), reviews.history()
    ranked = audit_cases(cases, summaries, meanings)
    audited = Audit(
        table=table,
        out=out,
        cases=ranked,
        cut=draw_line(ranked, workload),
        reviews={case.name: reviewed(case, history) for case in ranked},
        unknown_reports=count_unknown(ranked, meanings),
        models=sorted(models - {""}),
    )
    patient = rows[0].headers.get("patient")
    with locked(out, options.get("progress", silent)), writing(out):
        update_wordings(out / WORDINGS, given, audited.unknown_reports)
        write_audit(audited, report_columns, breakdowns, private=[patient] if patient else [])
    return audited


def _headers(rows: Sequence[CohortRow], names: str | Sequence[str]) -> list[str]:
    """The table's own spelling of each column that the user named."""
    spellings = {name_key(name): header for name, header in rows[0].headers.items()}
    spellings |= {name_key(header): header for header in rows[0].columns}
    headers = []
    for name in [names] if isinstance(names, str) else names:
        if name_key(name) not in spellings:
            there = some(map(repr, rows[0].columns), 20) or "none"
            raise LobuleError(f"The table has no column {name!r}. It has {there}.")
        headers.append(spellings[name_key(name)])
    return headers


def _wordings(out: Path, given: Mapping[str, str]) -> Wordings:
    path = out / WORDINGS
    return Wordings((read_wordings(path) if path.exists() else {}) | dict(given))
