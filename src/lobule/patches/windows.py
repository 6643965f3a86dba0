"""The network sees a window of several patches at once, so that each has its surroundings."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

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

    @property
    def window_um(self) -> float:
        return self.mpp * self.window_px

    @property
    def patch_um(self) -> float:
        return self.window_um / self.patches


class Window(NamedTuple):
    """The first patch of a window, which may lie outside the grid, and its quarter turns."""

    row: int
    column: int
    turns: int = 0


def windows_over(wanted: Mask, optics: Optics, view: int = 0) -> list[Window]:
    """The windows of one view that hold a wanted patch. Each view tiles the whole grid."""
    side = optics.patches
    down, across = side // 2 * np.array([(0, 0), (1, 1), (0, 1), (1, 0)][view])
    corners = np.unique((np.argwhere(wanted) + np.array([down, across])) // side, axis=0) * side
    return [Window(int(row - down), int(column - across), view) for row, column in corners]


def overlap(
    window: Window, optics: Optics, grid: tuple[int, ...]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where a window's patches lie in the grid, and which of them do."""
    spans = [
        (start, max(start, 0), min(start + optics.patches, size))
        for start, size in zip(window[:2], grid, strict=False)
    ]
    return (
        tuple(slice(low, high) for _, low, high in spans),
        tuple(slice(low - start, high - start) for start, low, high in spans),
    )


def read_window(slide: Slide, window: Window, optics: Optics) -> Pixels:
    """Past the image's edge the tissue is mirrored, since a field's edge is not the tissue's."""
    left, width, before, after = _clip(window.column, slide.bounds.width, optics)
    top, height, above, below = _clip(window.row, slide.bounds.height, optics)
    pixels = slide.read(Box(left, top, width, height), optics.mpp)
    return np.asarray(cv2.copyMakeBorder(pixels, above, below, before, after, cv2.BORDER_REFLECT))


def _clip(first_patch: int, length_um: float, optics: Optics) -> tuple[float, float, int, int]:
    """Along one axis: the start and length to read in microns, and the pixels to add each side."""
    start = round(first_patch * optics.patch_um / optics.mpp)
    length = max(1, int(length_um / optics.mpp))
    # A last patch that holds only a sliver is given the tissue beside it.
    low = min(max(start, 0), max(length - optics.window_px // optics.patches // 2, 0))
    before = max(-start, 0)
    inside = min(optics.window_px - before, length - low)
    return low * optics.mpp, inside * optics.mpp, before, optics.window_px - before - inside


def pooling_weights(cells: int, patches: int) -> Floats:
    """(patches, cells): how much each cell of a feature map counts, along one side of a window."""
    edges = np.linspace(0, cells, patches + 1, dtype=np.float32)[:, None]
    covered = np.clip(edges - np.arange(cells, dtype=np.float32), 0, 1)
    return np.diff(covered, axis=0) * patches / cells


def pool_patches(features: Floats, patches: int) -> Floats:
    """Average a window's (rows, columns, width) features into (patches, patches, width)."""
    weights = pooling_weights(len(features), patches)
    return np.asarray(weights @ np.tensordot(weights, features, axes=1))
