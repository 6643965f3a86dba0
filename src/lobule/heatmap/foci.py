"""Features that know where patches lie: one focus decides a slide, scattered patches do not."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lobule.geometry import Floats
from lobule.heatmap.grid import Heatmap
from lobule.labels import DIAGNOSES, Diagnosis

# The questions set DIAGNOSES[1], [2] and [3] against the milder ones.
QUESTIONS = ("lesion", "cancer", "invasion")
# The side of a neighbourhood in microns, and the mm² within it on which a lesion is judged.
NEIGHBOURHOODS = {"small": (400, 0.05), "field": (720, 0.15), "wide": (1130, 0.45)}
FIELD_MM2 = 0.55
SPECK_MM2 = 0.04  # an isolated speck is made up to this size with normal tissue
NORMAL_LOG_ODDS = -3.0
NO_ACCIDENT_MM2 = 1.5  # a much larger lesion is no false focus, on however much tissue
FEW_FIELDS = 3  # on no more tissue than this, a small focus moves the slide's own probabilities


def focus_features(heatmap: Heatmap) -> dict[str, float]:
    """For each question, the log-odds in the worst neighbourhood and the largest connected area."""
    # More tissue has more false foci. Less than a field must say nothing, or size names a source.
    features = {"log_fields": float(np.log(max(heatmap.areas_mm2.sum() / FIELD_MM2, 1)))}
    for size, (side_um, judged_mm2) in NEIGHBOURHOODS.items():
        logits = np.concatenate(list(_neighbourhood_logits(heatmap, side_um, judged_mm2)))
        for level, question in enumerate(QUESTIONS, 1):
            odds = logits[:, level] - np.logaddexp.reduce(logits[:, :level], axis=1)
            features[f"{question}_{size}_focus"] = float(odds.max())
    for level, question in enumerate(QUESTIONS, 1):
        called = heatmap.probabilities[..., level:].sum(axis=-1) > 0.5
        _, numbers = cv2.connectedComponents(called.astype(np.uint8), connectivity=4)
        sizes = np.bincount(numbers.ravel(), heatmap.areas_mm2.ravel())[1:]
        largest = features[f"{question}_largest_mm2"] = float(sizes.max(initial=0))
        by_chance = 1 / (1 + (largest / NO_ACCIDENT_MM2) ** 2)
        features[f"{question}_allowance"] = features["log_fields"] * by_chance
    return features


def doubtful_foci(
    features: Mapping[str, float], diagnosis: Diagnosis, log_odds: float
) -> list[Diagnosis]:
    """The cancers graver than the diagnosis that some small focus looks like, gravest first.

    The slide stage discounts such a focus, as much tissue has many false ones. It may be true.
    """
    if features["log_fields"] <= np.log(FEW_FIELDS):
        return []
    found: list[Diagnosis] = []
    if diagnosis != "invasive" and features["invasion_small_focus"] >= log_odds:
        found.append("invasive")
    if diagnosis in ("normal", "benign") and features["cancer_small_focus"] >= log_odds:
        found.append("dcis")
    return found


def _neighbourhood_logits(heatmap: Heatmap, side_um: float, judged_mm2: float) -> Iterator[Floats]:
    """Judge each diagnosis on the tissue that shows it most, as the network was trained to."""
    logs = np.log(np.maximum(heatmap.probabilities, 1e-6, dtype=np.float32))
    layers = np.dstack([logs[..., 1:] - logs[..., :1], heatmap.areas_mm2.astype(np.float32)])
    side = np.minimum(max(1, round(side_um / heatmap.patch_um)), layers.shape[:2])
    views = sliding_window_view(layers, tuple(side), axis=(0, 1))
    rows, columns = (
        np.unique([*range(0, count, max(1, length // 3)), count - 1])
        for count, length in zip(views.shape, side, strict=False)
    )
    speck = min(SPECK_MM2, float(heatmap.areas_mm2.sum()))
    for row in rows:
        strip = views[row, columns].reshape(len(columns), len(DIAGNOSES), -1)
        strip = strip[strip[:, -1].any(axis=1)]
        order = np.argsort(-strip[:, :-1], axis=-1)
        odds = np.take_along_axis(strip[:, :-1], order, axis=-1)
        areas = np.take_along_axis(strip[:, -1:], order, axis=-1)
        judged = np.diff(np.minimum(areas.cumsum(axis=-1), judged_mm2), axis=-1, prepend=0)
        found = judged.sum(axis=-1)
        missing = np.maximum(speck - found, 0)
        pooled = ((odds * judged).sum(axis=-1) + NORMAL_LOG_ODDS * missing) / (found + missing)
        yield np.column_stack([np.zeros(len(pooled)), pooled])
