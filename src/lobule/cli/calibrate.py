"""`lobule calibrate`."""

import typer

from lobule.cli.arguments import Cohort, Labels, ModelIn, ModelOut, Mpp, Timeout, Workers
from lobule.cli.terminal import resumable_run
from lobule.cli.train import announce

app = typer.Typer(add_completion=False)


@app.command()
def calibrate(
    cohort: Cohort,
    out: ModelOut,
    model: ModelIn = None,
    mpp: Mpp = None,
    label: Labels = None,
    workers: Workers = None,
    timeout: Timeout = None,
) -> None:
    """Fit a model's probabilities and its `ok` to your laboratory, from a few dozen cases."""
    from lobule.outlines import parse_label_options
    from lobule.training import calibrating

    with resumable_run() as progress:
        labels = parse_label_options(label)
        report = calibrating.calibrate(
            cohort,
            out,
            model=model,
            mpp=mpp,
            labels=labels,
            workers=workers,
            timeout=timeout,
            progress=progress,
        )
    announce(report, out)
