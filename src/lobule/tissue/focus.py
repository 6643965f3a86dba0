"""Whether tissue is too far out of focus to read."""

from itertools import pairwise

import cv2
import numpy as np

from lobule.geometry import Pixels
from lobule.slides import GLASS

_BANDS_UM = (1.2, 2.4, 4.8, 9.6)  # Gaussian widths; between them lie nuclei, cells and glands
_COARSEST_MPP = 2.0  # beyond it, the finest band is narrower than a pixel
_SQUARE_UM = 80
_LEAST_CONTRAST = 1.2  # grey levels; below it there is only glass or secretion to focus on
_BLURRED_SHARE = 0.6


def blurred(pixels: Pixels, mpp: float) -> bool:
    """Judge one window of 200-600 µm.

    Blur takes fine contrast before coarse, so their ratio tells focus whatever the staining. The
    limit is a blur of about 3.5 µm, at which nuclei merge; a merely soft image passes.
    """
    # Whole rows of plain glass lie outside the image, whose edge is sharp whatever the focus.
    green = cv2.extractChannel(pixels, 1)
    x, y, width, height = cv2.boundingRect((green != GLASS).view(np.uint8))
    if min(width, height) * mpp < _SQUARE_UM / 2:
        return False
    inside = green[y : y + height, x : x + width].astype(np.float32)
    grid = (max(1, round(width * mpp / _SQUARE_UM)), max(1, round(height * mpp / _SQUARE_UM)))
    if mpp > _COARSEST_MPP:
        zoom, mpp = mpp / _COARSEST_MPP, _COARSEST_MPP
        inside = np.asarray(cv2.resize(inside, None, None, zoom, zoom, cv2.INTER_CUBIC), np.float32)
    smoothed = [cv2.GaussianBlur(inside, (0, 0), um / mpp) for um in _BANDS_UM]
    fine, middle, coarse = (
        np.sqrt(cv2.resize((sharper - softer) ** 2, grid, interpolation=cv2.INTER_AREA))
        for sharper, softer in pairwise(smoothed)
    )
    contrasty = coarse > _LEAST_CONTRAST
    soft = (fine < 0.45 * middle) | (fine < 0.24 * coarse)
    return bool((soft & contrasty).sum() > _BLURRED_SHARE * contrasty.sum())
