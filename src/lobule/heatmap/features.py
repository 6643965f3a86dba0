"""The 72 features of Mi et al.: for each diagnosis, eight statistics and ten counts."""

import numpy as np

from lobule.heatmap.grid import Heatmap
from lobule.labels import DIAGNOSES

# Our copy of the paper lacks its table of features, so these thresholds are a reconstruction.
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def paper_features(heatmap: Heatmap) -> dict[str, float]:
    patches = heatmap.probabilities[heatmap.read].astype(np.float64)
    statistics = {
        "mean": patches.mean(axis=0),
        "variance": patches.var(axis=0),
        "sd": patches.std(axis=0),
        "median": np.median(patches, axis=0),
        "min": patches.min(axis=0),
        "max": patches.max(axis=0),
        "range": np.ptp(patches, axis=0),
        "sum": patches.sum(axis=0),
    } | {f"count_over_{level}": (patches > level).sum(axis=0) for level in THRESHOLDS}
    return {
        f"{diagnosis}_{name}": float(values[index])
        for index, diagnosis in enumerate(DIAGNOSES)
        for name, values in statistics.items()
    }
