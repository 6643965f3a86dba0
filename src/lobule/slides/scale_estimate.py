"""The scale as the tissue shows it: nuclei, red cells and fat cells have known sizes.

A small network, from `lobule.training.scale`, gives each patch a scale and its error.
"""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import DamagedRegionError
from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides.slide import Slide

_NETWORK = Path(__file__).with_name("scale.onnx")
_SIDE = 64  # of a patch, in pixels
_WINDOWS = 16  # of up to 2 × 2 patches each
_BEST_MPP = 1.1  # the network sees whole nuclei, and enough of them
_SOFTENING = 0.7  # pixels: most of what it learned from is softer than a scan
_LEAST_PATCHES = 4
_LARGEST_LEVEL = 300_000_000  # pixels that may be decoded only to find the tissue
# In doublings. Twice or half the true scale is 1, and must be doubted.
_DOUBTED = 0.5
_SETTLED = 0.35  # a look this near to what was believed is not taken again
_VAGUE = 0.55  # an estimate with a greater error may raise a doubt, but is not offered


class Estimate(NamedTuple):
    mpp: float
    error: float  # of a typical patch, in doublings

    def doublings_from(self, mpp: float) -> float:
        return abs(math.log2(self.mpp / mpp))


def scale_doubts(slide: Slide, overview: Pixels, tissue: Mask) -> tuple[str, ...]:
    """A sentence if the tissue contradicts the scale that the slide was opened at."""
    estimate = _estimate(slide, _places(overview, tissue))
    if estimate is None or estimate.doublings_from(slide.mpp_x) < _DOUBTED:
        return ()
    return (
        f"The scale is doubtful: it is given as {slide.mpp_x:.3g} µm per pixel, but the size of "
        f"the nuclei suggests about {estimate.mpp:.2g}; check it, and give the right one in the "
        "cohort table's mpp column.",
    )


def estimate_mpp(slide: Slide) -> Estimate | None:
    """The µm per pixel, whatever the slide was opened at. None if the tissue cannot tell."""
    if slide.coarsest_pixels > _LARGEST_LEVEL:
        return None
    bounds = slide.bounds
    try:
        overview = slide.read(bounds, max(slide.mpp_x, max(bounds.width, bounds.height) / 256))
    except DamagedRegionError:
        return None
    stained = overview[..., 1] < overview[..., [0, 2]].mean(axis=2) - 8
    estimate = _estimate(slide, _places(overview, stained))
    return estimate if estimate and estimate.error < _VAGUE else None


def _places(overview: Pixels, tissue: Mask) -> Floats:
    """Points all over the tissue, as shares of the width and height; most where it is cellular."""
    step = max(1, math.isqrt(tissue.size // 20_000))
    red, tissue = overview[::step, ::step, 0], tissue[::step, ::step]
    total = np.cumsum(tissue * (256.0 - red) ** 2)
    if not total[-1]:
        return np.empty((0, 2))
    chosen = np.searchsorted(total, (np.arange(_WINDOWS) + 0.5) / _WINDOWS * total[-1])
    rows, columns = np.unravel_index(np.unique(chosen), red.shape)
    return np.column_stack([(columns + 0.5) / red.shape[1], (rows + 0.5) / red.shape[0]])


def _estimate(slide: Slide, places: Floats) -> Estimate | None:
    """The network is surest near one scale, so a look that ends far off is taken again."""
    network = cv2.dnn.readNetFromONNX(np.fromfile(_NETWORK, np.uint8))
    shorter_side = min(slide.bounds.width, slide.bounds.height) / slide.mpp_x
    believed, last_step, estimate = slide.mpp_x, 0.0, None
    for _ in range(3):
        step = max(1, min(_BEST_MPP / believed, shorter_side / (2 * _SIDE)))
        if step == last_step or len(patches := _patches(slide, places, step)) < _LEAST_PATCHES:
            break
        network.setInput(_standardised(patches))
        scales, log_errors = network.forward().T
        errors = np.exp(log_errors)
        weights = errors**-2
        scale = np.quantile(scales, 0.5, weights=weights, method="inverted_cdf")
        estimate = Estimate(float(2**scale / step), float(np.average(errors, weights=weights)))
        if estimate.doublings_from(believed) < _SETTLED:
            break
        believed, last_step = estimate.mpp, step
    return estimate


def _patches(slide: Slide, places: Floats, step: float) -> Pixels:
    """Read with `step` of the slide's pixels to one of a patch's."""
    bounds, mpp = slide.bounds, step * slide.mpp_x
    across = min(2, int(min(bounds.width, bounds.height) / (_SIDE * mpp) + 1e-6))
    side = across * _SIDE * mpp
    patches: list[Pixels] = []
    for x, y in places if across else ():
        left = min(max(0, x * bounds.width - side / 2), bounds.width - side)
        top = min(max(0, y * bounds.height - side / 2), bounds.height - side)
        with suppress(DamagedRegionError):
            window = slide.read(Box(left, top, side, side), mpp)
            window = np.asarray(cv2.GaussianBlur(window, (0, 0), _SOFTENING))
            patches += [
                patch for row in np.vsplit(window, across) for patch in np.hsplit(row, across)
            ]
    return np.array(patches)


def _standardised(patches: Pixels) -> Floats:
    """Optical density without its mean and strength, which are the laboratory's."""
    density = -np.log((patches.transpose(0, 3, 1, 2) + np.float32(8)) / 263, order="C")
    density -= density.mean(axis=(2, 3), keepdims=True)
    return np.asarray(density / (density.std(axis=(1, 2, 3), keepdims=True) + 0.02))
