"""Synthetic tables of nuclear features, in which the first three columns tell the labels apart."""

import numpy as np

from lobule.tables import write_table

FEATURES = [f"Mean_{name}" for name in ("Area", "Feret", "AR", "Round", "Width", "Height")] + [
    "SD_Area",
    "Mean_SRE_R",
]


def draw_cases(count, seed=0, *, shift=0.0, signal=2.0, width=8):
    """Values and labels. `shift` moves every feature, as another laboratory's stain does."""
    random = np.random.default_rng(seed)
    positive = np.arange(count) % 2 == 1
    values = random.normal(size=(count, width)) + 10 + shift
    values[:, :3] += signal * np.outer(positive, [1, 0.8, -0.6])
    return values, positive


def write_cases(path, values, positive=None, labels=("UDH", "DCIS"), **columns):
    if positive is not None:
        columns["Class"] = [labels[int(label)] for label in positive]
    rows = ([*row, *(cells[i] for cells in columns.values())] for i, row in enumerate(values))
    write_table(path, [*FEATURES, *columns], rows)
    return path
