"""The public fields and sections, each with its label, its patient and its fold."""

import csv
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sklearn.model_selection import StratifiedGroupKFold

from lobule.slides import Slide, open_slide

FOLDS = 3
NEVER_TRAINED_ON = -1  # in place of a fold
BACH_MPP, TCGA_MPP, MONUSEG_MPP = 0.56, 0.5, 0.25
LEAST_EPITHELIAL_CELLS = 50  # other TCGA fields are mostly stroma, and need not show the cancer
SECTION_FOLDS = {
    "inflamed-wall": 0,
    "A01": 0,
    "lymph-node": 1,
    "scar": 1,
    "fat-necrosis": 2,
    "skin": 2,
}
BREAST_SITES = ("A7", "AR", "E2")  # the TCGA hospital codes of MoNuSeg's breast fields


@dataclass(frozen=True)
class Sample:
    path: Path
    mpp: float | None
    label: str  # a label of a cohort, "cancer-free" or "other organ"
    source: str
    patient: str  # the file's name, where the patient is unknown
    fold: int
    look_alikes: str = ""  # its group, which stands in for an unknown patient in training

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def patient_known(self) -> bool:
        return self.name not in self.patient

    def open(self) -> Slide:
        return open_slide(self.path, self.mpp)


def all_samples(data: Path, work: Path) -> list[Sample]:
    return [
        *_bach(data / "bach", work / "look-alikes.json"),
        *_breakhis(data / "breakhis"),
        *_tcga(data / "tcga"),
        *_sections(data),
        *_other_organs(data),
    ]


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def _bach(folder: Path, saved_folds: Path) -> list[Sample]:
    rows = _rows(folder / "cohort.csv")
    paths = [folder / row["slide"] for row in rows]
    labels = [row["label"] for row in rows]
    patients = [row["patient"] or row["slide"] for row in rows]
    if not saved_folds.exists():
        from ready_model.look_alikes import look_alikes

        saved_folds.write_text(json.dumps(look_alikes(paths, labels, patients, BACH_MPP, FOLDS)))
    columns = zip(paths, labels, patients, json.loads(saved_folds.read_text()), strict=True)
    return [
        Sample(path, BACH_MPP, label, "BACH", patient, fold, group)
        for path, label, patient, (fold, group) in columns
    ]


def _breakhis(folder: Path) -> list[Sample]:
    rows = _rows(folder / "cohort.csv")
    labels, patients = [row["label"] for row in rows], [row["patient"] for row in rows]
    splits = StratifiedGroupKFold(FOLDS).split(rows, labels, patients)
    return [
        Sample(folder / row["slide"], float(row["mpp"]), row["label"], "BreakHis", patient, fold)
        for fold, (_, left_out) in enumerate(splits)
        for row, patient in ((rows[index], patients[index]) for index in left_out)
    ]


def _tcga(folder: Path) -> list[Sample]:
    cells = _rows(folder / "cells.csv")
    counts = Counter(row["image"] for row in cells if row["cell"] == "epithelial")
    names = sorted(name for name, count in counts.items() if count >= LEAST_EPITHELIAL_CELLS)
    patients = sorted({name[:12] for name in names})
    fold_of = {patient: number % FOLDS for number, patient in enumerate(patients)}
    return [
        Sample(folder / name, TCGA_MPP, "invasive", "TCGA", name[:12], fold_of[name[:12]])
        for name in names
    ]


def _sections(data: Path) -> list[Sample]:
    """The only scanned breast cancers are kept for validation."""
    free = [*sorted(data.glob("sections/cancer-free/*.tiff")), data / "sections/A01.tiff"]
    cancers = [*sorted(data.glob("scans/*.tiff")), data / "sections/breast-core.tiff"]
    return [
        *(Sample(p, None, "cancer-free", "sections", p.stem, SECTION_FOLDS[p.stem]) for p in free),
        *(Sample(p, None, "malignant", "scans", p.stem[:3], NEVER_TRAINED_ON) for p in cancers),
    ]


def _other_organs(data: Path) -> list[Sample]:
    found = [(p, None, "other sections") for p in sorted(data.glob("sections/other-organs/*.tiff"))]
    for path in sorted(data.glob("nuclei/*.jpg")):
        if path.name[5:7] not in BREAST_SITES:
            found.append((path, MONUSEG_MPP, "other fields"))
    return [
        Sample(path, mpp, "other organ", source, path.stem, number % FOLDS)
        for number, (path, mpp, source) in enumerate(found)
    ]
