"""`lobule evaluate`."""

from typing import Annotated

import typer

from lobule.cli.arguments import (
    Cohort,
    Labels,
    ModelIn,
    Mpp,
    Results,
    Scheduler,
    SecondOpinion,
    Timeout,
    Workers,
)
from lobule.cli.terminal import resumable_run

app = typer.Typer(add_completion=False)


@app.command()
def evaluate(
    cohort: Cohort,
    out: Results,
    model: ModelIn = None,
    mpp: Mpp = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Break the figures down by this column as well."),
    ] = None,
    reader: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A reader's column not named reader… or pathologist…"),
    ] = None,
    label: Labels = None,
    tsne_patches: Annotated[
        int, typer.Option(min=0, help="Patches of each label in the t-SNE; 0 leaves it out.")
    ] = 150,
    second_opinion: SecondOpinion = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Score a model on slides whose diagnosis is known, and write a validation report."""
    from lobule import evaluation
    from lobule.evaluation.outputs import PAGE
    from lobule.evaluation.summary import describe
    from lobule.outlines import parse_label_options

    with resumable_run() as progress:
        report = evaluation.evaluate(
            cohort,
            out,
            model=model,
            mpp=mpp,
            labels=parse_label_options(label),
            by=by or (),
            readers=reader or (),
            tsne_patches=tsne_patches,
            second_opinion=second_opinion,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
        )
    typer.echo("\n".join([*describe(report), f"Report: {out / PAGE}"]))
    raise typer.Exit(1 if report["cohort"]["statuses"]["failed"] else 0)
