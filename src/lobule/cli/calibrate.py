"""`lobule calibrate`."""

import typer

from lobule.cli.arguments import Cohort, Labels, ModelIn, ModelOut, Mpp
from lobule.cli.terminal import progress_bars
from lobule.cli.train import announce

app = typer.Typer(add_completion=False)


@app.command()
def calibrate(
    cohort: Cohort, out: ModelOut, model: ModelIn = None, mpp: Mpp = None, label: Labels = None
) -> None:
    """Fit a model's probabilities and its `ok` to your laboratory, from a few dozen cases."""
    from lobule.outlines import parse_label_options
    from lobule.training import calibrating

    with progress_bars() as progress:
        labels = parse_label_options(label)
        report = calibrating.calibrate(
            cohort, out, model=model, mpp=mpp, labels=labels, progress=progress
        )
    announce(report, out)
