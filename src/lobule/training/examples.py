"""A cohort's slides as things to learn from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lobule.cohorts import Case, fingerprint, patients_of
from lobule.geometry import Floats
from lobule.labels import Label
from lobule.outlines import label_patches, read_outlines
from lobule.patches import Optics
from lobule.patches.reading import tissue_cover
from lobule.progress import Progress
from lobule.slides import Slide, open_slide
from lobule.tissue import find_tissue
from lobule.training.targets import LABELS, UNLABELLED, Targets
from lobule.training.workspace import Arrays, Workspace, digest, load_arrays

GRAVEST_LAST: tuple[Label, ...] = ("normal", "benign", "dcis", "malignant", "invasive")


def label_of(case: Case) -> Label:
    """Its own label or, failing that, the gravest of its outlines."""
    return case.label or max(case.outlined, key=GRAVEST_LAST.index)


@dataclass(frozen=True)
class Example:
    case: Case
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

    def open(self) -> Slide:
        return open_slide(self.case.slide, self.case.mpp)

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
    cases: Sequence[Case],
    folds: Sequence[int],
    optics: Optics,
    labels: Mapping[str, str] | None,
    workspace: Workspace,
    progress: Progress,
) -> list[Example]:
    patients = patients_of(cases)
    slides_of = Counter(patients)
    examples: list[Example] = []
    for case, patient, fold in zip(cases, patients, folds, strict=True):
        drawn = (fingerprint(case.annotations), labels) if case.annotations else None
        key = digest((fingerprint(case.slide), case.mpp, drawn, optics))
        path = workspace.arrays("surveys", key, partial(_survey, case, optics, labels))
        examples.append(Example(case, patient, fold, slides_of[patient] ** -0.5, key, path))
        progress("Finding the tissue", len(examples), len(cases))
    return examples


def _survey(case: Case, optics: Optics, labels: Mapping[str, str] | None) -> Arrays:
    with open_slide(case.slide, case.mpp) as slide:
        cover = tissue_cover(find_tissue(slide), optics)
        outlines = read_outlines(case.annotations, slide, labels) if case.annotations else []
        targets = label_patches(outlines, slide, optics.patch_um)
    return {"cover": cover.astype(np.float32), "targets": np.where(cover > 0, targets, UNLABELLED)}
