"""cases.csv and audit.html."""

import time
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from lobule.audits import tallies
from lobule.audits.cases import DISAGREEMENTS, FINDINGS, FLAGS, AuditedCase
from lobule.audits.outcomes import OUTCOMES
from lobule.audits.own_wordings import MEANINGS
from lobule.audits.pictures import pictures_of
from lobule.audits.record import CASES, PAGE, Audit
from lobule.audits.settings import SETTINGS, SETTINGS_FORMAT, AuditSettings
from lobule.errors import LobuleError
from lobule.labels import COLOURS, DIAGNOSES, TITLES
from lobule.report.templating import data_uri, percent
from lobule.store.files import check_replaceable, replacing_file
from lobule.store.listings import Listing
from lobule.store.receipts import Cells
from lobule.tables import name_key

CASE_COLUMNS = (
    *("case", "reported", "diagnosis", "p_cancer", "finding", "slides"),
    *("pull", "reported_as", "gravest_slide", "slide_ids", "reason", "outcome", "review"),
)
MOST_PICTURED = 24  # cases
_SIGNATURE = '<meta name="generator" content="Lobule audit">'


def check_outputs(out: Path, table: Path) -> None:
    """Raise LobuleError if the audit would overwrite a file that is not its own."""
    if table.resolve() == (out / CASES).resolve():
        raise LobuleError(f"The audit would overwrite {table}. Choose another output folder.")
    check_replaceable(out / PAGE, _SIGNATURE)
    check_replaceable(out / SETTINGS, '"report_columns"')
    _listing(out).check()


def write_audit(
    audit: Audit, report_columns: Sequence[str], by: Sequence[str], private: Sequence[str]
) -> None:
    """With no `by`, the page has every plain breakdown but those by a `private` column."""
    headers = list(dict.fromkeys(h for case in audit.cases for h, _ in case.case.columns))
    with replacing_file(audit.out / SETTINGS) as partial:
        SETTINGS_FORMAT.write(partial, AuditSettings(report_columns=tuple(report_columns)))
    _write_cases(audit, headers)
    by = by or tallies.plain_columns(audit.cases, [h for h in headers if h not in private])
    with replacing_file(audit.page) as partial:
        partial.write_text(_page(audit, by), encoding="utf-8", errors="backslashreplace")


def _write_cases(audit: Audit, headers: Sequence[str]) -> None:
    taken = set(map(name_key, CASE_COLUMNS))
    names = {h: f"cohort_{h}" if name_key(h) in taken else h for h in headers}
    rows = {}
    for place, audited in enumerate(audit.cases):
        cells = dict(audited.case.columns)
        others = {name: cells.get(header, "") for header, name in names.items()}
        rows[audited.name] = _case_row(audit, audited, place < audit.cut.pulled) | others
    _listing(audit.out).write(rows, fixed=CASE_COLUMNS[1:])


def _listing(out: Path) -> Listing:
    return Listing(out / CASES, key="case", header=CASE_COLUMNS[:6])


def _case_row(audit: Audit, audited: AuditedCase, pulled: bool) -> Cells:
    review = audit.reviews[audited.name]
    return {
        "reported": audited.case.words,
        "diagnosis": audited.diagnosis,
        "p_cancer": None if audited.p_cancer is None else round(audited.p_cancer, 6),
        "finding": audited.finding,
        "slides": len(audited.case.slides),
        "pull": "yes" if pulled else "no",
        "reported_as": audited.reported.name if audited.reported else None,
        "gravest_slide": audited.slides[0].id if audited.diagnosis else None,
        "slide_ids": "; ".join(audited.case.slides),
        "reason": audited.reason,
        "outcome": review.outcome,
        "review": review.answers,
    }


def _page(audit: Audit, by: Sequence[str]) -> str:
    cases, reviews = audit.cases, audit.reviews
    confirmed = {name for name, review in reviews.items() if review.outcome.endswith("confirmed")}

    def table(groups: list[tuple[str, list[AuditedCase]]]) -> list[tallies.Tally]:
        return [tallies.tally(title, members, confirmed) for title, members in groups]

    disputed = [case for case in audit.pulled if case.finding in DISAGREEMENTS][:MOST_PICTURED]
    below = cases[audit.cut.pulled :]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.trim_blocks = pages.lstrip_blocks = True
    pages.filters.update(percent=percent, data_uri=data_uri, title_of=TITLES.__getitem__)
    return pages.get_template("audit.html").render(
        audit=audit,
        COLOURS=COLOURS,
        DIAGNOSES=DIAGNOSES,
        FINDINGS=FINDINGS,
        FLAGS=FLAGS,
        OUTCOMES=OUTCOMES,
        MEANINGS=MEANINGS,
        date=time.strftime("%Y-%m-%d"),
        version=version("lobule"),
        whole=tallies.tally("All", cases, confirmed),
        slides=sum(len(case.case.slides) for case in cases),
        by_report=table(tallies.by_report(cases)),
        breakdowns={header: table(tallies.by_column(cases, header)) for header in by},
        listed_below=[c for c in below if c.finding in FLAGS or reviews[c.name].answers],
        outcomes=Counter((case.finding, reviews[case.name].outcome) for case in cases),
        any_review=any(review.answers for review in reviews.values()),
        reviewed_below=sum(bool(reviews[case.name].answers) for case in below),
        confirmed_below=sum(case.name in confirmed for case in below),
        pictured=[(case, pictures_of(case.slides[0], audit.out)) for case in disputed],
    )
