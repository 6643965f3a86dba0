"""Heatmaps against outlines: each labelled patch, and the overlap of each lesion."""

import heapq
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobule.cohorts import CohortRow
from lobule.evaluation.observations import (
    BENIGN,
    CALLS,
    DCIS,
    INVASIVE,
    LABELS,
    MALIGNANT,
    Indices,
    Observations,
)
from lobule.evaluation.records import PooledOverlap, SlideOverlap
from lobule.geometry import UM2_PER_MM2, Floats
from lobule.heatmap import Heatmap, calls_of
from lobule.outlines import OutlineError, read_outlines
from lobule.outlines.areas import labels_from_shares, patch_shares
from lobule.statistics.intervals import Bootstrap, figure

# Of one slide, label and call. The rest are stood for by weights, which keeps counts exact.
MOST_KEPT = 100
WORST_PATCHES, _WORST_OF_A_SLIDE = 12, 2
_LESIONS = {
    "benign": ([BENIGN], [BENIGN]),
    "dcis": ([DCIS], [DCIS]),
    "invasive": ([INVASIVE], [INVASIVE]),
    "malignant": ([DCIS, INVASIVE, MALIGNANT], [DCIS, INVASIVE]),
}


class Patch(NamedTuple):
    case: CohortRow
    row: int
    column: int
    label: int
    probabilities: Floats


class Overlap(NamedTuple):
    """In mm² of tissue that was read."""

    outlined: float
    called: float
    both: float


class PatchSurvey:
    """Takes one slide at a time, and keeps little of each."""

    def __init__(self, labels: Mapping[str, str] | None, per_label: int) -> None:
        self._names, self._per_label = labels, per_label
        self._random = np.random.default_rng(0)
        self._kept: list[Observations] = []
        self._worst: list[Patch] = []
        self._sampled: dict[tuple[bool, int], list[tuple[float, Patch]]] = {}
        self.ids: list[str] = []
        self.patients: list[int] = []
        self.overlaps: list[dict[str, Overlap]] = []
        self.unread = 0

    def add(self, case: CohortRow, patient: int, heatmap: Heatmap) -> None:
        """Raises SlideError or OutlineError."""
        if case.annotations:
            self._compare(case, case.annotations, patient, heatmap)
        elif case.label:
            mostly_tissue = heatmap.read & (heatmap.tissue >= heatmap.tissue.max() / 2)
            self._add_to_sample(
                case, heatmap, np.where(mostly_tissue, LABELS.index(case.label), -1)
            )

    def _compare(self, case: CohortRow, annotations: Path, patient: int, heatmap: Heatmap) -> None:
        with case.open() as slide:
            outlines = read_outlines(annotations, slide, self._names)
            shares = patch_shares(outlines, slide, heatmap.patch_um)
        if not outlines and case.label != "normal":
            raise OutlineError(f"{annotations.name} outlines no area.")
        labels = labels_from_shares(shares)
        self.unread += int(np.sum((labels >= 0) & ~heatmap.read))
        labels[~heatmap.read] = -1
        self.ids.append(case.id)
        self.patients.append(patient)
        self.overlaps.append(_overlaps(shares, heatmap))
        self._keep(case, patient, heatmap, labels)
        self._add_to_sample(case, heatmap, labels)

    def _keep(
        self, case: CohortRow, patient: int, heatmap: Heatmap, grid: NDArray[np.int8]
    ) -> None:
        places = np.argwhere(grid >= 0)
        labels, chances = grid[grid >= 0].astype(int), heatmap.probabilities[grid >= 0]
        calls, count = calls_of(chances), len(labels)
        seen = Observations(
            labels,
            calls,
            chances,
            statuses=np.full(count, "ok"),
            patients=np.full(count, patient),
            patient_named=np.full(count, bool(case.patient)),
            weights=np.ones(count),
        )
        strata, kept = labels * len(CALLS) + calls, np.zeros(count, bool)
        for stratum in np.unique(strata):
            members = self._random.permutation(np.flatnonzero(strata == stratum))
            kept[members[:MOST_KEPT]] = True
            seen.weights[members] = max(1, len(members) / MOST_KEPT)
        self._kept.append(seen[kept])
        wrong = np.flatnonzero(~seen.correct)
        severity = _severity(labels[wrong], chances[wrong])
        for index in wrong[np.argsort(-severity, kind="stable")[:_WORST_OF_A_SLIDE]]:
            self._worst.append(_patch(case, heatmap, places[index], labels[index]))

    def _add_to_sample(self, case: CohortRow, heatmap: Heatmap, grid: Indices) -> None:
        """Every slide gives a random patch of a label before any slide gives a second."""
        for label in np.unique(grid[grid >= 0]).tolist():
            places = self._random.permutation(np.argwhere(grid == label))[: self._per_label]
            sampled = self._sampled.setdefault((bool(case.annotations), label), [])
            sampled += [
                (turn + self._random.random(), _patch(case, heatmap, place, label))
                for turn, place in enumerate(places)
            ]
            sampled[:] = heapq.nsmallest(self._per_label, sampled, key=lambda pair: pair[0])

    def sample(self) -> tuple[list[Patch], bool]:
        """Random patches of each label, and whether outlines gave those labels, or their slides."""
        outlined = len({label for by_outline, label in self._sampled if by_outline}) > 1
        groups = [sampled for (kind, _), sampled in self._sampled.items() if kind == outlined]
        return [patch for sampled in groups for _, patch in sampled], outlined

    def observations(self) -> tuple[Observations, Indices]:
        """The labelled patches, and for each the index of its slide in `ids`."""
        slides = np.repeat(np.arange(len(self._kept)), [len(part) for part in self._kept])
        return Observations.joined(self._kept), slides

    def worst(self) -> list[Patch]:
        """The wrong patches to show, the gravest first."""
        labels = np.array([patch.label for patch in self._worst])
        chances = np.array([patch.probabilities for patch in self._worst]).reshape(-1, 4)
        order = np.argsort(_severity(labels, chances))[::-1]
        return [self._worst[index] for index in order[:WORST_PATCHES]]

    def overlap_scores(self) -> dict[str, PooledOverlap]:
        """Each lesion that was outlined anywhere, pooled over the slides."""
        scores: dict[str, PooledOverlap] = {}
        for lesion in _LESIONS:
            rows = [row for row, overlaps in enumerate(self.overlaps) if lesion in overlaps]
            areas = np.array([self.overlaps[row][lesion] for row in rows]).reshape(-1, 3)
            outlined, called, both = areas.T
            if outlined.any():
                bootstrap = Bootstrap([self.patients[row] for row in rows])
                scores[lesion] = {
                    "outlined_mm2": round(float(outlined.sum()), 4),
                    "called_mm2": round(float(called.sum()), 4),
                    "found": figure(bootstrap.ratio(both, outlined)),
                    "dice": figure(bootstrap.ratio(2 * both, outlined + called)),
                    "iou": figure(bootstrap.ratio(both, outlined + called - both)),
                }
        return scores


def _patch(case: CohortRow, heatmap: Heatmap, place: Indices, label: int) -> Patch:
    row, column = place.tolist()
    return Patch(case, row, column, int(label), heatmap.probabilities[row, column].copy())


def _severity(labels: Indices, probabilities: Floats) -> Floats:
    """Of wrong answers: a missed cancer first, then a false one, and the surest first."""
    cancer, called = labels >= DCIS, calls_of(probabilities) >= DCIS
    missed, false_alarm = cancer & ~called, called & ~cancer
    return np.asarray(2 * missed + false_alarm + 0.99 * probabilities.max(axis=1))


def _overlaps(shares: Floats, heatmap: Heatmap) -> dict[str, Overlap]:
    calls, patch_mm2 = heatmap.calls, heatmap.patch_um**2 / UM2_PER_MM2
    overlaps = {}
    for lesion, (labels, agreeing) in _LESIONS.items():
        if lesion in ("dcis", "invasive") and shares[..., MALIGNANT].any():
            continue  # this slide's outlines do not tell the two apart
        outlined = np.minimum(shares[..., labels].sum(axis=-1), heatmap.tissue) * patch_mm2
        called = np.isin(calls, agreeing)
        areas = outlined, heatmap.areas_mm2[called], outlined[called]
        overlaps[lesion] = Overlap(*(float(area.sum()) for area in areas))
    return overlaps


def slide_overlap(overlaps: dict[str, Overlap]) -> dict[str, SlideOverlap]:
    """One slide's areas and Dice coefficients, for the lesions that it has or was given."""
    return {
        lesion: {
            "outlined_mm2": round(outlined, 4),
            "called_mm2": round(called, 4),
            "found": round(both / outlined, 6) if outlined else None,
            "dice": round(2 * both / (outlined + called), 6),
        }
        for lesion, (outlined, called, both) in overlaps.items()
        if outlined + called > 0
    }
