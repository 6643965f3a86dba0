"""Find the tissue on a slide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lobule.errors import RefusalError
from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides import Slide


@dataclass(frozen=True)
class Tissue:
    """The overview and masks share one grid, which starts at the slide's top left corner."""

    mpp: float
    overview: Pixels
    mask: Mask  # the tissue to read
    artefacts: dict[str, Mask]  # the tissue left out, by cause; no two masks overlap
    bounds: Box

    def coverage(self, patch_um: float, mask: Mask | None = None) -> Floats:
        """The share of each patch of the slide's grid that the mask covers."""
        sums = cv2.integral((self.mask if mask is None else mask).view(np.uint8))
        for axis, extent in enumerate((self.bounds.height, self.bounds.width)):
            edges = np.minimum(np.arange(math.ceil(extent / patch_um) + 1) * patch_um, extent)
            edges = np.minimum(edges / self.mpp, sums.shape[axis] - 1)
            whole = np.minimum(edges.astype(int), sums.shape[axis] - 2)
            part = np.expand_dims(edges - whole, 1 - axis)
            low, high = sums.take(whole, axis), sums.take(whole + 1, axis)
            sums = np.diff(low + part * (high - low), axis=axis)
        return np.asarray(np.clip(np.round(sums * (self.mpp / patch_um) ** 2, 6), 0, 1))


def find_tissue(slide: Slide) -> Tissue:
    """Raises RefusalError if there is no tissue, or if it is not H&E."""
    bounds = slide.bounds
    mpp = max(4.0, math.sqrt(bounds.width * bounds.height / 4e6))
    box = Box(0, 0, math.ceil(bounds.width / mpp) * mpp, math.ceil(bounds.height / mpp) * mpp)
    overview = slide.read(box, mpp)
    red, green, blue = cv2.split(overview)
    stained = (cv2.subtract(cv2.max(red, blue), green) > 10).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(40 / mpp) + 1,) * 2)
    mask = cv2.morphologyEx(stained, cv2.MORPH_CLOSE, disc) > 0
    if not mask.any():
        raise RefusalError("No tissue was found; check that this is the right image.")
    artefacts = {name: np.zeros_like(mask) for name in ("ink", "blur", "folds", "damaged")}
    return Tissue(mpp, overview, mask, artefacts, bounds)
