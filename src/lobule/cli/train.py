"""`lobule train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.arguments import Cohort, Labels, ModelOut, Mpp, Timeout, Workers
from lobule.cli.terminal import resumable_run
from lobule.training.options import RecipeName

if TYPE_CHECKING:
    from lobule.evaluation import Evaluation

app = typer.Typer(add_completion=False)


@app.command()
def train(
    cohort: Cohort,
    out: ModelOut,
    recipe: Annotated[
        RecipeName,
        typer.Option(
            help="fast: a new head on the ready encoder. finetune: a whole pretrained network. "
            "paper: Inception V3 as Mi et al. trained it. The last two need the train extra."
        ),
    ] = "fast",
    encoder: Annotated[
        str | None, typer.Option(help="A timm name, a Hugging Face repository or a local folder.")
    ] = None,
    frozen: Annotated[bool, typer.Option("--frozen", help="Train only a head on it.")] = False,
    scale: Annotated[
        float | None, typer.Option(help="The µm/px at which it looks; pathology models use 0.5.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the tissue.")] = None,
    steps: Annotated[int | None, typer.Option(help="Steps in an epoch, for a short run.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda; CUDA if it is there.")] = None,
    mpp: Mpp = None,
    label: Labels = None,
    cache: Annotated[
        Path | None, typer.Option(help="Keep patches and embeddings here, for the next run.")
    ] = None,
    workers: Workers = None,
    timeout: Timeout = None,
) -> None:
    """Train a model on your own slides, and validate it on patients left out."""
    from lobule.outlines import parse_label_options
    from lobule.training import run

    with resumable_run() as progress:
        report = run.train(
            cohort,
            out,
            recipe,
            mpp=mpp,
            labels=parse_label_options(label),
            cache=cache,
            workers=workers,
            timeout=timeout,
            progress=progress,
            encoder=encoder,
            frozen=frozen,
            scale=scale,
            epochs=epochs,
            steps=steps,
            device=device,
        )
    announce(report, out)


def announce(report: "Evaluation", out: Path) -> None:
    from lobule.evaluation.outputs import PAGE
    from lobule.evaluation.summary import describe
    from lobule.model.folder import read_manifest
    from lobule.training.destination import validation_folder

    promise = read_manifest(out).calibration.promise
    page = validation_folder(out.resolve()) / PAGE
    lines = [*describe(report), promise, f"Model: {out}", f"Report: {page}"]
    typer.echo("\n".join(lines))
