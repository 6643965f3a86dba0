"""The report's charts, as SVG that can go straight into a paper."""

import io
from typing import TYPE_CHECKING

import numpy as np

from lobule.evaluation.embedding import Maps
from lobule.evaluation.observations import LABELS
from lobule.evaluation.records import Scores
from lobule.labels import TITLES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The heatmap's hues, dark enough for thin lines, each with a shape and a dash for grey print.
_STYLES = {
    "normal": ("#6b7280", "o", ":"),
    "benign": ("#0098b8", "s", "--"),
    "dcis": ("#d69e00", "^", "-."),
    "invasive": ("#d11f1f", "D", "-"),
    "malignant": ("#5b1a8a", "v", "-"),
}


def _blank(panels: int = 1) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.4 * panels, 4.4), layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for panel in axes:
        panel.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: "Figure") -> bytes:
    import matplotlib

    content = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "lobule"}):  # the same bytes from the same figures
        figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def roc_chart(scores: Scores) -> bytes | None:
    curves = {name: found for name, found in scores["classes"].items() if found["roc"]}
    if not curves:
        return None
    figure, (axes,) = _blank()
    axes.plot([0, 1], [0, 1], color="#d9dce1", linewidth=1)
    for name, found in curves.items():
        colour, _, dash = _STYLES[name]
        label = f"{TITLES[name]}, {found['auc']['value']:.2f}"
        axes.plot(*np.array(found["roc"]).T, color=colour, linestyle=dash, label=label)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity")
    axes.legend(loc="lower right", title="AUC", fontsize=9, edgecolor="none", alignment="left")
    return _svg(figure)


def calibration_chart(scores: Scores) -> bytes | None:
    curves = {name: found["bins"] for name, found in scores["calibration"].items() if found["bins"]}
    if not curves:
        return None
    figure, (axes,) = _blank()
    axes.plot([0, 1], [0, 1], color="#d9dce1", linewidth=1)
    styles = {
        "malignant": ("Of malignancy", *_STYLES["malignant"][:2]),
        "diagnosis": ("Of the diagnosis given", "#24508f", "o"),
    }
    for name, bins in curves.items():
        label, colour, marker = styles[name]
        observed = [found["observed"] for found in bins]
        value, low, high = np.array([[o["value"], o["low"], o["high"]] for o in observed]).T
        claimed = [found["claimed"] for found in bins]
        axes.vlines(claimed, low, high, color=colour, alpha=0.3)
        axes.plot(claimed, value, color=colour, marker=marker, markersize=5, label=label)
    axes.set(xlabel="Probability claimed", ylabel="Share that was so")
    figure.legend(loc="outside upper center", ncols=2, fontsize=9, frameon=False)
    return _svg(figure)


def embedding_chart(maps: Maps) -> bytes:
    figure, panels = _blank(2)
    titles = ("Raw patches", "The network's embeddings")
    for axes, points, title in zip(panels, (maps.raw, maps.learnt), titles, strict=True):
        for index in np.unique(maps.labels):
            colour, marker, _ = _STYLES[LABELS[index]]
            x, y = points[maps.labels == index].T
            label = TITLES[LABELS[index]] if axes is panels[0] else None
            axes.scatter(x, y, 13, colour, marker=marker, alpha=0.75, linewidths=0, label=label)
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(loc="outside lower center", ncols=len(LABELS), frameon=False, markerscale=1.6)
    return _svg(figure)
