"""`lobule evaluate`."""

import signal
from typing import Annotated, Any

import typer

from lobule.cli.arguments import (
    Cohort,
    Labels,
    ModelIn,
    Mpp,
    Results,
    Scheduler,
    SecondOpinion,
    Workers,
)
from lobule.cli.terminal import progress_bars

app = typer.Typer(add_completion=False)

_HEADLINES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "malignant_auc": "Malignant AUC",
    "share_ok": "Share with status ok",
    "accuracy_among_ok": "Accuracy among ok",
}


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
) -> None:
    """Score a model on slides whose diagnosis is known, and write a validation report."""
    from lobule import evaluation
    from lobule.evaluation.outputs import PAGE
    from lobule.outlines import parse_label_options

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress_bars() as progress:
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
            progress=progress,
        )
    typer.echo("\n".join([*describe(report), f"Report: {out / PAGE}"]))
    raise typer.Exit(1 if report["cohort"]["statuses"]["failed"] else 0)


def describe(report: dict[str, Any]) -> list[str]:
    from lobule.evaluation.outputs import in_words

    cohort, lines = report["cohort"], []
    statuses = ", ".join(f"{count} {name}" for name, count in cohort["statuses"].items() if count)
    lines.append(f"Slides: {cohort['slides']} ({statuses}). Scored: {cohort['scored']}.")
    if seen := len(cohort["seen_in_training"]):
        lines.append(f"Not scored, as the model was trained on them or on their patients: {seen}.")
    if cohort["unlabelled"]:
        lines.append(f"Not scored as slides, for want of a label: {cohort['unlabelled']}.")
    for level in ("slides", "patches"):
        if scores := report[level]:
            task = "malignant against not" if scores["two_classes"] else "four classes"
            lines.append(f"{level.title()}, {task} (95% intervals by patient):")
            shown = {title: scores[key] for key, title in _HEADLINES.items() if key in scores}
            lines += [f"  {title:<22}{in_words(figure)}" for title, figure in shown.items()]
            if (missed := scores.get("missed_cancers_ok")) and missed["of"]:
                lines.append(
                    "  Cancers called normal or benign with status ok: "
                    f"{missed['count']} of {missed['of']}"
                )
    return lines
