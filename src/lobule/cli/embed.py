"""`lobule embed`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lobule.cli.arguments import Inputs, ModelIn, Mpp, Results, Scheduler, Timeout, Workers
from lobule.cli.terminal import print_results, resumable_run

if TYPE_CHECKING:
    from lobule.embedding.command import Embedded

app = typer.Typer(add_completion=False)


@app.command()
def embed(
    inputs: Inputs,
    out: Results,
    mpp: Mpp = None,
    model: ModelIn = None,
    encoder: Annotated[
        str | None,
        typer.Option(help="Or a timm name, a Hugging Face repository or a local folder."),
    ] = None,
    scale: Annotated[
        float | None, typer.Option(help="The µm/px at which it looks; pathology models use 0.5.")
    ] = None,
    layout: Annotated[
        Literal["clam", "stamp"], typer.Option(help="clam is TRIDENT's too.")
    ] = "clam",
    skim: Annotated[
        bool, typer.Option(help="Use half the tokens, where a model was trained for that.")
    ] = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Write each slide's patch embeddings for CLAM, TRIDENT or STAMP. Run again to resume."""
    from lobule.cohorts import gather_rows
    from lobule.embedding.command import Embed
    from lobule.embedding.encoders import choose_encoder
    from lobule.runner.commands import stream_command

    rows = gather_rows(inputs, mpp, out)
    with resumable_run() as progress:
        embedded = stream_command(
            Embed(choose_encoder(model, encoder, scale), layout, skim),
            rows,
            out,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
            may_fork=encoder is None,  # PyTorch has started threads by now
        )
        statuses = print_results(embedded, _describe)
    written = statuses["ok"] + statuses["review"]
    typer.echo(f"Embeddings of {written} of {len(rows)}: {out / 'embeddings'}")
    raise typer.Exit(1 if statuses["failed"] else 0)


def _describe(embedded: "Embedded") -> str:
    patches = f"{embedded.patches} patches, " if embedded.patches else ""
    return f"{embedded.slide}: {patches}{embedded.status}. {embedded.reason}".rstrip()
