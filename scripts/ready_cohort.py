"""The ready model's cohort, split in two ways: by BACH's own folds, and by look-alikes."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import scale

from lobule.cohorts import CohortRow, assign_folds, read_cohort
from lobule.labels import DIAGNOSES
from lobule.slides import open_slide
from lobule.tables import read_table, write_table
from lobule.training.network.finetune import ENCODER, SIDE
from lobule.training.network.pretrained import load_encoder

LOOK_ALIKE_FOLDS = 3
TCGA_MPP = 0.5
LEAST_EPITHELIAL_CELLS = 50  # other TCGA fields are mostly stroma, and need not show the cancer


def write_cohorts(data: Path, look_alike_table: Path, fold_table: Path) -> None:
    bach = [replace(case, site="BACH") for case in read_cohort(data / "bach/cohort.csv")]
    breakhis = [replace(c, site="BreakHis") for c in read_cohort(data / "breakhis/cohort.csv")]
    sources = breakhis, _tcga(data / "tcga")
    for table, bach_folds in (
        (fold_table, [case.fold for case in bach]),
        (look_alike_table, look_alike_folds(bach)),
    ):
        count = len(set(bach_folds))
        folds = bach_folds + [fold for cases in sources for fold in assign_folds(cases, count)]
        rows = [
            (c.slide, c.label, c.patient, c.site, c.mpp, c.column("magnification"), fold)
            for c, fold in zip(bach + sources[0] + sources[1], folds, strict=True)
        ]
        columns = ["slide", "label", "patient", "site", "mpp", "magnification", "fold"]
        write_table(table, columns, rows)


def look_alike_folds(cases: list[CohortRow]) -> list[int]:
    """Within each diagnosis, fields of like colour and pattern are left out together.

    Most BACH patients are unknown; this makes a fold as hard as new patients are.
    """
    encoder = load_encoder(ENCODER, SIDE).eval()
    colours, patterns = (
        scale(part) for part in zip(*(_look(c, encoder) for c in cases), strict=True)
    )
    looks = np.hstack([part / np.sqrt(part.shape[1]) for part in (colours, patterns)])
    labels, folds = np.array([case.label for case in cases]), np.zeros(len(cases), int)
    sizes = np.zeros(LOOK_ALIKE_FOLDS)
    for diagnosis in DIAGNOSES:
        groups = AgglomerativeClustering(LOOK_ALIKE_FOLDS).fit_predict(looks[labels == diagnosis])
        fold_of = np.empty(LOOK_ALIKE_FOLDS, int)
        fold_of[np.argsort(-np.bincount(groups))] = np.argsort(sizes)
        folds[labels == diagnosis] = fold_of[groups]
        sizes += np.bincount(fold_of[groups])
    votes = defaultdict(Counter)
    for case, fold in zip(cases, folds.tolist(), strict=True):
        votes[case.patient or case.id][fold] += 1
    return [votes[case.patient or case.id].most_common(1)[0][0] for case in cases]


def _look(case: CohortRow, encoder: torch.nn.Module) -> tuple[np.ndarray, np.ndarray]:
    with open_slide(case.slide, case.mpp) as slide:
        pixels = slide.read(slide.bounds, slide.bounds.height / SIDE)
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB).reshape(-1, 3)
    left = (pixels.shape[1] - SIDE) // 2
    with torch.no_grad():
        middle = torch.from_numpy(pixels[None, :, left : left + SIDE]).permute(0, 3, 1, 2) / 255
        pattern = encoder(middle).mean((0, 2, 3)).double().numpy()
    return np.percentile(lab, [10, 50, 90], axis=0).ravel(), pattern


def _tcga(folder: Path) -> list[CohortRow]:
    cells = read_table(folder / "cells.csv", expect=["image", "cell"])
    rows = [row for row in range(len(cells)) if cells.text(row, "cell") == "epithelial"]
    counts = Counter(cells.text(row, "image") for row in rows)
    return [
        CohortRow(name, (folder / name).absolute(), "malignant", name[:12], "TCGA", mpp=TCGA_MPP)
        for name, count in sorted(counts.items())
        if count >= LEAST_EPITHELIAL_CELLS
    ]
