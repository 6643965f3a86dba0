"""The heatmap in the colours of Mi et al., and Grad-CAM in colours of its own."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.heatmap.grid import Heatmap
from lobule.labels import COLOURS, DIAGNOSES

Layer = NDArray[np.uint8]  # RGBA, as (height, width, 4)

STRONGEST_TINT = 0.6  # the tissue shows through even a certain patch
ATTENTION_COLOUR = (0, 255, 70)  # no stain and no diagnosis is green


def colour_patches(
    heatmap: Heatmap, colours: Mapping[str, tuple[int, int, int]] = COLOURS
) -> Layer:
    """A pixel a patch: the colour of its diagnosis, as strong as its probability."""
    layer = np.zeros((*heatmap.tissue.shape, 4), np.uint8)
    calls = heatmap.calls
    for index, diagnosis in enumerate(DIAGNOSES):
        if diagnosis in colours:
            patches = heatmap.read & (calls == index)
            layer[patches, :3] = colours[diagnosis]
            layer[patches, 3] = np.rint(
                255 * STRONGEST_TINT * heatmap.probabilities[patches, index]
            )
    return layer


def colour_attention(attention: Floats) -> Layer:
    """Grad-CAM as a layer to lay over its patch, clear where it is weakest."""
    strength = (attention - attention.min()) / max(float(np.ptp(attention)), 1e-6)
    layer = np.empty((*attention.shape, 4), np.uint8)
    layer[..., :3] = ATTENTION_COLOUR
    layer[..., 3] = np.rint(255 * STRONGEST_TINT * strength**2)
    return layer


def draw_heatmap(pixels: Pixels, box: Box, heatmap: Heatmap) -> Pixels:
    """Tint a picture of `box`. Normal and unread patches keep their pixels."""
    return lay_over(pixels, cut(colour_patches(heatmap), heatmap.patch_um, box, pixels.shape))


def cut(
    grid: Layer | Mask, cell_um: float, box: Box, shape: tuple[int, ...]
) -> NDArray[np.generic]:
    """The cell of a slide-wide grid that lies under each pixel of a picture of `box`."""

    def cells(start: float, length: float, axis: int) -> NDArray[np.intp]:
        centres = start + (np.arange(shape[axis]) + 0.5) * (length / shape[axis])
        return np.clip(centres // cell_um, 0, grid.shape[axis] - 1).astype(np.intp)

    return grid.take(cells(box.y, box.height, 0), 0).take(cells(box.x, box.width, 1), 1)


def lay_over(pixels: Pixels, layer: NDArray[np.generic]) -> Pixels:
    """Blend an RGBA layer of the same size into a picture."""
    opacity = layer[..., 3].astype(np.float32) / 255
    colours = cv2.cvtColor(np.asarray(layer, np.uint8), cv2.COLOR_RGBA2RGB)
    return np.asarray(cv2.blendLinear(colours, pixels, opacity, 1 - opacity), np.uint8)
