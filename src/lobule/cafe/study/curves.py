"""ROC plots."""

from typing import NamedTuple

from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve

from lobule.cafe.arrays import Flags, Values


class RocCurve(NamedTuple):
    name: str
    positive: Flags
    scores: Values
    colour: str
    line: str = "-"


def plot_rocs(panels: dict[str, list[RocCurve]]) -> Figure:
    """A panel for each title, with its legend below so that it hides no curve."""
    most = max(map(len, panels.values()))
    figure = Figure(figsize=(4.6 * len(panels) + 0.6, 5 + 0.2 * most), layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), index)
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=1)
        for curve in curves:
            label = f"{roc_auc_score(curve.positive, curve.scores):.3f}  {curve.name}"
            false, true, _ = roc_curve(curve.positive, curve.scores)
            axes.plot(false, true, color=curve.colour, linestyle=curve.line, label=label)
        axes.set(title=title, xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.12), frameon=False, fontsize=9)
    return figure
