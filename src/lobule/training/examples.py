"""A cohort's slides as things to learn from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lobule.cohorts import CohortRow, fingerprint, patients_of
from lobule.geometry import Floats
from lobule.labels import Label
from lobule.outlines import label_patches, read_outlines
from lobule.patches import Optics
from lobule.patches.reading import tissue_cover
from lobule.progress import Progress
from lobule.slides import Slide
from lobule.tissue import find_tissue
from lobule.training.targets import LABELS, UNLABELLED, Targets
from lobule.training.workspace import Arrays, Workspace, digest, load_arrays

GRAVEST_LAST: tuple[Label, ...] = ("normal", "benign", "dcis", "malignant", "invasive")


def label_of(case: CohortRow) -> Label:
    """Its own label or, failing that, the gravest of its outlines."""
    return case.label or max(case.outlined, key=GRAVEST_LAST.index)


@dataclass(frozen=True)
class Example:
    case: CohortRow
    patient: str
    fold: int
    weight: float  # less for a patient with many slides
    key: str  # stands for its pixels, scale, outlines and patch grid
    survey: Path

    @property
    def label(self) -> Label:
        return label_of(self.case)

    @property
    def target(self) -> int:
        return LABELS.index(self.label)

    @property
    def slide(self) -> Path:
        return self.case.slide

    def open(self) -> Slide:
        return self.case.open()

    def cover(self) -> Floats:
        """The share of each patch that is tissue."""
        return np.asarray(load_arrays(self.survey)["cover"])

    def patch_targets(self) -> Targets:
        """What the outlines say of each patch of tissue."""
        return np.asarray(load_arrays(self.survey)["targets"])

    def teaches_as_a_whole(self) -> bool:
        """Whether its label says something that its outlines do not."""
        shown = bool((self.patch_targets() == self.target).any())
        return self.case.label is not None and (not shown or self.case.label == "normal")


def survey(
    cases: Sequence[CohortRow],
    folds: Sequence[int],
    optics: Optics,
    labels: Mapping[str, str] | None,
    workspace: Workspace,
) -> list[Example]:
    """The slides as examples, with their tissue found and their outlines laid on the patches."""
    keys = {}
    for case in cases:
        drawn = (fingerprint(case.annotations), labels) if case.annotations else None
        scale = (case.mpp, "fallback") if case.mpp_is_fallback else case.mpp
        keys[case.with_absolute_paths()] = digest((fingerprint(case.slide), scale, drawn, optics))
    read = partial(_survey, optics, labels)
    paths = workspace.arrays_of_slides("Finding the tissue", read, "surveys", keys)
    patients = patients_of(cases)
    slides_of = Counter(patients)
    return [
        Example(case, patient, fold, slides_of[patient] ** -0.5, keys[case], path)
        for case, patient, fold, path in zip(keys, patients, folds, paths, strict=True)
    ]


def _survey(
    optics: Optics, labels: Mapping[str, str] | None, case: CohortRow, _: Progress
) -> Arrays:
    with case.open() as slide:
        cover = tissue_cover(find_tissue(slide), optics)
        outlines = read_outlines(case.annotations, slide, labels) if case.annotations else []
        targets = label_patches(outlines, slide, optics.patch_um)
    return {"cover": cover.astype(np.float32), "targets": np.where(cover > 0, targets, UNLABELLED)}
