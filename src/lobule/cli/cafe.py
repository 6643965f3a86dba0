"""`lobule cafe`: two lesions or grades told apart by a table of nuclear features."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cafe import defaults
from lobule.cli.arguments import Results
from lobule.cli.terminal import progress_bars

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Tell UDH from DCIS, or any two lesions or grades, by nuclear features.",
)

Table = Annotated[Path, typer.Argument(help="A CSV or .xlsx table with a row for each case.")]
Model = Annotated[
    Path | None,
    typer.Option(
        help="A folder written by `train` or `calibrate`.",
        show_default="the ready model, of benign lesions against DCIS",
    ),
]
NewModel = Annotated[Path, typer.Option("--out", "-o", help="The folder for the model.")]
Labels = Annotated[
    tuple[str, str] | None,
    typer.Option(metavar="MILDER GRAVER", help="The two labels to use; other rows are left out."),
]
LabelColumn = Annotated[
    str | None, typer.Option(help="The column of labels, if it is not `label` or `Class`.")
]
Seeds = Annotated[int, typer.Option(min=1, max=10_000, help="Seeds to take the median over.")]
Repeats = Annotated[int, typer.Option(min=1, max=10_000, help="Repeats of the cross-validation.")]
Trees = Annotated[int, typer.Option(min=1, max=100_000, help="Trees in a forest, for each seed.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="all cores")]


@app.command()
def train(
    table: Table,
    out: NewModel,
    labels: Labels = None,
    label_column: LabelColumn = None,
    note: Annotated[str, typer.Option(help="What the cases are; shown whenever it is used.")] = "",
    active: Annotated[
        int, typer.Option(min=0, help="The most active features; 0 lets cross-validation choose.")
    ] = defaults.ACTIVE_FEATURES,
    seeds: Seeds = defaults.SEEDS,
    jobs: Jobs = None,
) -> None:
    """Train a model on labelled cases."""
    from lobule.cafe.storage import describe
    from lobule.cafe.training import train_cafe

    with progress_bars() as progress:
        model = train_cafe(
            table,
            out,
            labels,
            label_column=label_column,
            note=note,
            active=active or None,
            seeds=seeds,
            jobs=jobs,
            progress=progress,
        )
    typer.echo("\n".join([*describe(model), f"Saved in {out}."]))


@app.command()
def predict(
    table: Table,
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV file for the predictions.")],
    model: Model = None,
) -> None:
    """Score each case on its own, with the features that drove the answer."""
    from lobule.cafe.prediction import predict_cafe
    from lobule.cafe.storage import describe, load_cafe_model

    loaded = load_cafe_model(model)
    statuses = [prediction.status for prediction in predict_cafe(table, loaded, out)]
    typer.echo("\n".join([f"Model: {model or 'the ready one'}.", *describe(loaded)]))
    typer.echo(f"{statuses.count('ok')} ok, {statuses.count('review')} for review. See {out}.")


@app.command()
def calibrate(
    table: Table, out: NewModel, model: Model = None, label_column: LabelColumn = None
) -> None:
    """Adapt a model to a new site: ten labelled cases set its cut, and about 100 its `ok`."""
    from lobule.cafe.storage import describe
    from lobule.cafe.training import calibrate_cafe

    calibrated = calibrate_cafe(table, model, out, label_column=label_column)
    typer.echo("\n".join([*describe(calibrated), f"Saved in {out}."]))


@app.command()
def compare(
    table: Table,
    out: Results,
    train_site: Annotated[
        str | None, typer.Option(help="The site to train on.", show_default="the largest")
    ] = None,
    train_rows: Annotated[
        str | None,
        typer.Option(metavar="FIRST-LAST", help="The cases to train on, counting from 1."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="One of l1, early-stopping, cafe, random-forest, cnn, conditional-forest and "
            "mlp; may be repeated.",
            show_default="all",
        ),
    ] = None,
    labels: Labels = None,
    label_column: LabelColumn = None,
    seeds: Seeds = defaults.SEEDS,
    repeats: Repeats = defaults.REPEATS,
    trees: Trees = defaults.TREES,
    jobs: Jobs = None,
) -> None:
    """Score six models and CAFE, by cross-validation and from one site to another."""
    from lobule.cafe.study.compare import compare_cafe
    from lobule.cafe.study.trials import Effort

    with progress_bars() as progress:
        study = compare_cafe(
            table,
            out,
            train_site=train_site,
            train_rows=train_rows,
            models=model,
            labels=labels,
            label_column=label_column,
            effort=Effort(seeds, repeats, trees, jobs),
            progress=progress,
        )
    typer.echo(f"{study.text()}\nSee {out / 'report.html'}.")


@app.command()
def reproduce(
    table: Table,
    out: Results,
    seeds: Seeds = defaults.SEEDS,
    repeats: Repeats = defaults.REPEATS,
    trees: Trees = defaults.TREES,
    jobs: Jobs = None,
) -> None:
    """Repeat the paper's Tables 1 to 3 and Figure 2, on the paper's table of 167 cases."""
    from lobule.cafe.study.reproduce import reproduce_cafe
    from lobule.cafe.study.trials import Effort

    with progress_bars() as progress:
        effort = Effort(seeds, repeats, trees, jobs)
        study = reproduce_cafe(table, out, effort=effort, progress=progress)
    typer.echo(f"{study.text()}\nSee {out / 'report.html'}.")
