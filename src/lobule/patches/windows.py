"""The network sees a window of several patches at once, so that each has its surroundings."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides import Slide


@dataclass(frozen=True)
class Optics:
    """The scale and the sizes at which a network looks."""

    mpp: float
    window_px: int
    patches: int  # along a window's side
    views: int = 1  # up to 4: the tissue that matters most is seen again, shifted and turned
    least_tissue: float = 0.0  # patches with a smaller share of tissue are left out
    skims: bool = False  # encoder and head both learned to judge from half of a window's tokens

    @property
    def window_um(self) -> float:
        return self.mpp * self.window_px

    @property
    def patch_um(self) -> float:
        return self.window_um / self.patches


class Window(NamedTuple):
    """The first patch of a window, and how it is seen."""

    row: int
    column: int
    turns: int = 0  # quarter turns
    skim: bool = False


def windows_over(wanted: Mask, optics: Optics, view: int = 0) -> list[Window]:
    """The windows of one view that hold a wanted patch. Each view covers the whole grid."""
    corners = np.unique(corners_of(np.argwhere(wanted), wanted.shape, optics, view), axis=0)
    return [Window(row, column, view) for row, column in corners.tolist()]


def corners_of(
    patches: ArrayLike, grid: tuple[int, ...], optics: Optics, view: int = 0
) -> NDArray[np.integer]:
    """For each row and column, its window's first. At an edge, windows move in to stay full."""
    side = optics.patches
    shift = side // 2 * np.array([(0, 0), (1, 1), (0, 1), (1, 0)][view])
    corners = (np.asarray(patches) + shift) // side * side - shift
    return np.asarray(corners.clip(0, np.maximum(np.subtract(grid, side), 0)))


def overlap(
    window: Window, optics: Optics, grid: tuple[int, ...]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where a window's patches lie in the grid, and which of them do: it may be the larger."""
    spans = [
        (start, min(optics.patches, size - start))
        for start, size in zip(window[:2], grid, strict=False)
    ]
    return (
        tuple(slice(start, start + count) for start, count in spans),
        tuple(slice(count) for _, count in spans),
    )


def read_window(slide: Slide, window: Window, optics: Optics) -> Pixels:
    """Past the image's edge the tissue is mirrored, since a field's edge is not the tissue's."""
    left, width, after = _clip(window.column, slide.bounds.width, optics)
    top, height, below = _clip(window.row, slide.bounds.height, optics)
    pixels = slide.read(Box(left, top, width, height), optics.mpp)
    return np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, after, cv2.BORDER_REFLECT))


def _clip(first_patch: int, length_um: float, optics: Optics) -> tuple[float, float, int]:
    """Along one axis: the start and length to read in microns, and the pixels to add."""
    start = round(first_patch * optics.patch_um / optics.mpp)
    length = max(1, int(length_um / optics.mpp))
    # A last patch that holds only a sliver is given the tissue beside it.
    start = min(start, max(length - optics.window_px // optics.patches // 2, 0))
    inside = min(optics.window_px, length - start)
    return start * optics.mpp, inside * optics.mpp, optics.window_px - inside


@cache
def pooling_weights(cells: int, patches: int) -> Floats:
    """(patches, cells): how much each cell of a feature map counts, along one side of a window."""
    edges = np.linspace(0, cells, patches + 1, dtype=np.float32)[:, None]
    covered = np.clip(edges - np.arange(cells, dtype=np.float32), 0, 1)
    return np.diff(covered, axis=0) * patches / cells


def pool_patches(features: Floats, patches: int) -> Floats:
    """Average a window's (rows, columns, width) features into (patches, patches, width)."""
    weights = pooling_weights(len(features), patches)
    return np.asarray(weights @ np.tensordot(weights, features, axes=1))
