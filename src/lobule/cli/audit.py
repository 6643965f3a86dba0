"""`lobule audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.arguments import ModelIn, Mpp, Results, Scheduler, SecondOpinion, Timeout, Workers
from lobule.cli.terminal import plain_line, resumable_run

if TYPE_CHECKING:
    from lobule.audits.record import Audit

app = typer.Typer(add_completion=False)

_LISTED = 10


@app.command()
def audit(
    table: Annotated[Path, typer.Argument(help="A row a slide: its file, case and report.")],
    out: Results,
    workload: Annotated[
        str | None,
        typer.Option(help="What you can review: 5%, or 20 cases. By default, each flag."),
    ] = None,
    report: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that holds the report.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break the findings down by this.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS=MEANING", help="What a wording of yours means: FA=benign."),
    ] = None,
    wordings: Annotated[
        Path | None, typer.Option(help="The wordings.csv that you filled in for another audit.")
    ] = None,
    model: ModelIn = None,
    mpp: Mpp = None,
    second_opinion: SecondOpinion = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Check reports against their slides, case by case, and list the cases to pull."""
    from lobule.audits import auditing
    from lobule.outlines.vocabulary import parse_label_options

    with resumable_run() as progress:
        audited = auditing.audit(
            table,
            out,
            workload=workload,
            report=report or (),
            by=by or (),
            labels=parse_label_options(label),
            wordings=wordings,
            model=model,
            mpp=mpp,
            second_opinion=second_opinion,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
        )
    for line in _describe(audited):
        typer.echo(plain_line(line))
    slides = (slide for case in audited.cases for slide in case.slides)
    raise typer.Exit(1 if any(slide.status == "failed" for slide in slides) else 0)


def _describe(audited: "Audit") -> list[str]:
    from lobule.audits.cases import FINDINGS
    from lobule.audits.own_wordings import WORDINGS
    from lobule.audits.record import CASES
    from lobule.labels import TITLES
    from lobule.report.templating import percent

    findings, out = audited.findings, audited.out
    lines = [f"{findings[finding]:6}  {title}" for finding, title in FINDINGS.items()]
    lines.append(f"Cases to pull: {audited.cut.pulled} of {len(audited.cases)}.")
    for case in audited.pulled[:_LISTED]:
        line = f"  {case.name}: {FINDINGS[case.finding].lower()}; reported {case.case.words[:50]!r}"
        if case.diagnosis and case.p_cancer is not None:
            line += f"; cancer {percent(case.p_cancer)}, {TITLES[case.diagnosis]}"
        lines.append(line)
    if audited.cut.pulled > _LISTED:
        lines.append(f"  and {audited.cut.pulled - _LISTED} more")
    lines += audited.cut.describe()
    if unknown := list(audited.unknown_reports.items()):
        lines.append(f"Wordings that are not known: {len(unknown)}.")
        lines += [f"{count:6}  {report[:90]}" for report, count in unknown[:_LISTED]]
        lines.append(f"Say what each means in {out / WORDINGS}, and run the audit again.")
    lines.append(f"Wrote {out / CASES} and {audited.page}. To review: lobule view {out}")
    return lines
