"""Assembled heatmaps, from which the slide stage learns that size and scatter do not decide.

A cohort of microscope fields never shows it a lesion lost in a hundred times as much normal
tissue, which is what a whole slide is.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lobule.heatmap import Heatmap
from lobule.training.targets import LABELS, UNLABELLED, Targets

PIECE_UM = 800  # cut from a large slide
LARGEST_PIECE_MM2 = 2.0
MOST_PIECES = 200
MALIGNANT = LABELS.index("malignant")


class Piece(NamedTuple):
    heatmap: Heatmap
    target: int


def pieces_of(heatmap: Heatmap, target: int, patch_targets: Targets) -> Iterator[Piece]:
    """A field whole; of a large slide, the parts whose label is known."""
    if heatmap.tissue.size * heatmap.patch_um**2 <= LARGEST_PIECE_MM2 * 1e6:
        yield Piece(heatmap, target)
        return
    known = np.zeros_like(patch_targets) if target == 0 else patch_targets
    side = max(1, round(PIECE_UM / heatmap.patch_um))
    for top in range(0, known.shape[0], side):
        for left in range(0, known.shape[1], side):
            block = np.s_[top : top + side, left : left + side]
            part = Heatmap(heatmap.patch_um, heatmap.probabilities[block], heatmap.tissue[block])
            for label in set(known[block].ravel().tolist()) - {UNLABELLED}:
                kept = part.read & (known[block] == label)
                if kept.sum() > side**2 / 2:
                    yield Piece(part.only(kept), label)


def assemble(pieces: Sequence[Piece], count: int, random: np.random.Generator) -> Iterator[Piece]:
    """Slides of 2 to 200 pieces, most of them normal, each labelled by its worst."""
    of = [[piece for piece in pieces if piece.target == target] for target in range(len(LABELS))]
    targets = [target for target in range(MALIGNANT) if of[target]]

    def draw(target: int, number: int) -> list[Heatmap]:
        return [
            of[target][index].heatmap for index in random.integers(len(of[target]), size=number)
        ]

    for number in range(count if of[0] else 0):
        target = targets[number % len(targets)]
        size = round(2 * (MOST_PIECES / 2) ** random.random())
        chosen = draw(target, min(size, int(random.choice([1, 2, 2, 3, 1 + size // 3]))))
        for lesser in range(1, target):
            if of[lesser] and random.random() < 0.3:
                chosen += draw(lesser, int(random.integers(1, 2 + size // 10)))
        yield Piece(_tile(chosen + draw(0, max(0, size - len(chosen)))), target)


def _tile(heatmaps: Sequence[Heatmap]) -> Heatmap:
    across = math.ceil(math.sqrt(len(heatmaps)))
    height, width = np.max([heatmap.tissue.shape for heatmap in heatmaps], axis=0)
    layers = np.zeros((height * math.ceil(len(heatmaps) / across), width * across, 5), np.float32)
    for number, heatmap in enumerate(heatmaps):
        rows, columns = heatmap.tissue.shape
        place = layers[number // across * height :, number % across * width :]
        place[:rows, :columns] = np.dstack([heatmap.probabilities, heatmap.tissue])
    return Heatmap(heatmaps[0].patch_um, layers[..., :4], layers[..., 4])
