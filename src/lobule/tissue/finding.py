"""Find the tissue on a slide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lobule.errors import SlideError
from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides import Slide
from lobule.slides.scale_estimate import scale_doubts
from lobule.tissue.density import density, glass_colour
from lobule.tissue.folds import find_folds
from lobule.tissue.ink import find_ink, under_ink
from lobule.tissue.overview import read_overview
from lobule.tissue.refusal import check_he, refuse_empty
from lobule.tissue.staining import stained_tissue


@dataclass(frozen=True)
class Tissue:
    """The overview and masks share one grid, which starts at the slide's top left corner."""

    mpp: float
    overview: Pixels
    mask: Mask  # the tissue to read
    artefacts: dict[str, Mask]  # the tissue left out, by cause; no two masks overlap
    bounds: Box
    doubts: tuple[str, ...] = ()  # sentences about the scale or the stain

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
    """Raises RefusalError if there is no tissue, or if it is not H&E.

    Blur cannot be seen on the overview, so its mask is empty: `blurred` judges each window as it
    is read.
    """
    mpp, overview, damaged = read_overview(slide)
    glass = glass_colour(overview)
    ink = find_ink(slide, overview, glass, mpp)
    colours = density(overview, glass)
    tissue = stained_tissue(colours, ink.mask, mpp) & ~damaged
    if not tissue.any():
        if damaged.any():
            raise SlideError("The part of the file that can be decoded is blank; copy it again.")
        raise refuse_empty(overview)
    doubts = check_he(slide, overview, tissue, ink.mask)
    doubts += scale_doubts(slide, overview, tissue)
    folds = find_folds(colours, tissue, mpp)
    artefacts = {
        "ink": under_ink(ink, tissue, mpp) & ~damaged,
        "blur": np.zeros_like(tissue),
        "folds": folds,
        "damaged": damaged,
    }
    return Tissue(mpp, overview, tissue & ~folds, artefacts, slide.bounds, doubts)
