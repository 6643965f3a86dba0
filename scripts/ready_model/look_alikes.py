"""Folds for BACH, most of whose patients are unknown, that are as hard as new patients."""

from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import scale

from lobule.labels import DIAGNOSES
from lobule.slides import open_slide
from lobule.training.network.finetune import ENCODER, SIDE
from lobule.training.network.pretrained import load_encoder

GROUPS = 14  # of a diagnosis


def look_alikes(
    paths: list[Path], labels: list[str], patients: list[str], mpp: float, count: int
) -> list[tuple[int, str]]:
    """Each field's fold, and its small group of fields of like diagnosis, colour and pattern."""
    encoder = load_encoder(ENCODER, SIDE).eval()
    colours, patterns = zip(*(_look(path, mpp, encoder) for path in paths), strict=True)
    looks = np.hstack([scale(part) / np.sqrt(len(part[0])) for part in (colours, patterns)])
    folds, sizes = np.zeros(len(paths), int), np.zeros(count)
    small_groups = np.zeros(len(paths), int)
    for diagnosis in DIAGNOSES:
        chosen = np.array(labels) == diagnosis
        small_groups[chosen] = AgglomerativeClustering(GROUPS).fit_predict(looks[chosen])
        groups = AgglomerativeClustering(count).fit_predict(looks[chosen])
        fold_of = np.empty(count, int)
        fold_of[np.argsort(-np.bincount(groups))] = np.argsort(sizes)
        folds[chosen] = fold_of[groups]
        sizes += np.bincount(fold_of[groups])
    votes = defaultdict(Counter)
    for patient, fold in zip(patients, folds.tolist(), strict=True):
        votes[patient][fold] += 1
    return [
        (votes[patient].most_common(1)[0][0], f"{label}-{group}")
        for patient, label, group in zip(patients, labels, small_groups, strict=True)
    ]


def _look(path: Path, mpp: float, encoder: torch.nn.Module) -> tuple[np.ndarray, np.ndarray]:
    with open_slide(path, mpp) as slide:
        pixels = slide.read(slide.bounds, slide.bounds.height / SIDE)
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB).reshape(-1, 3)
    left = (pixels.shape[1] - SIDE) // 2
    with torch.no_grad():
        middle = torch.from_numpy(pixels[None, :, left : left + SIDE]).permute(0, 3, 1, 2) / 255
        pattern = encoder(middle).mean((0, 2, 3)).double().numpy()
    return np.percentile(lab, [10, 50, 90], axis=0).ravel(), pattern
