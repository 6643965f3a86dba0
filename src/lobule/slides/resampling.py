"""One resampling for every format: anti-aliased, and aligned to a fraction of a pixel.

Whole pixels are binned, smoothed and interpolated. The smoothing tops the interpolation's own blur
up to that of an average over each new pixel, so sharpness hardly depends on the level read.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lobule.geometry import Floats, Pixels

OVERSAMPLING = 1.5  # binning leaves at least this many pixels to one of the read's
_BLOCK = 2048  # pixels a side that are in memory at once
_SPREAD = 0.1  # the variance, in pixels squared, of the patch of slide that a pixel stands for
_LINEAR_SPREAD = 1 / 12  # what linear interpolation adds to a pixel's own


class Axis(NamedTuple):
    """Where the pixels of a read lie along one axis of a level."""

    start: float
    ratio: float  # the level's pixels to one of the read's

    @property
    def binning(self) -> int:
        """A power of two, like the reduced scales at which JPEG decodes."""
        return 1 << max(0, math.floor(math.log2(self.ratio / OVERSAMPLING)))

    def parts(self, count: int, extent: float) -> list[range]:
        """Runs of the read's pixels whose centres lie in the image, each at most a block long."""
        first = max(0, math.ceil(-self.start / self.ratio - 0.5))
        last = min(count, math.ceil((extent - self.start) / self.ratio - 0.5))
        run = max(1, int(_BLOCK / max(1, self.ratio)))
        return [range(at, min(at + run, last)) for at in range(first, last, run)]

    def source(self, part: range) -> range:
        """The level's pixels that a part of the read depends on, in whole bins."""
        first = math.floor(self._centre(part[0])) - 1
        last = math.ceil(self._centre(part[-1])) + 1
        return range(first * self.binning, (last + 1) * self.binning)

    def mapping(self, part: range) -> tuple[float, float]:
        """The step and offset that take the part's pixels to the bins of its source."""
        return self.ratio / self.binning, self._centre(part[0]) % 1 + 1

    def _centre(self, pixel: int) -> float:
        return round((self.start + (pixel + 0.5) * self.ratio) / self.binning - 0.5, 6)


def resample(source: Pixels, across: Axis, columns: range, down: Axis, rows: range) -> Pixels:
    """Make these columns and rows of a read from their source."""
    if across.binning > 1 or down.binning > 1:
        bins = (source.shape[1] // across.binning, source.shape[0] // down.binning)
        source = np.asarray(cv2.resize(source, bins, interpolation=cv2.INTER_AREA))
    (step_x, x), (step_y, y) = across.mapping(columns), down.mapping(rows)
    if all(abs(value - 1) <= 1e-6 for value in (step_x, step_y, x, y)):
        return source[1:-1, 1:-1]
    linear = min(step_x, step_y) >= OVERSAMPLING
    kernels = [_smoothing(step, _LINEAR_SPREAD if linear else 0) for step in (step_x, step_y)]
    if max(step_x, step_y) > 1:
        source = np.asarray(cv2.sepFilter2D(source, -1, kernels[0], kernels[1]))
    return np.asarray(
        cv2.warpAffine(
            source,
            np.array([[step_x, 0, x], [0, step_y, y]]),
            (len(columns), len(rows)),
            flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if linear else cv2.INTER_CUBIC),
            borderMode=cv2.BORDER_REPLICATE,
        )
    )


def _smoothing(step: float, interpolation_spread: float) -> Floats:
    """Three taps with the variance that is lacking, in 256ths, which OpenCV does in integers."""
    variance = max(0, _SPREAD * (step**2 - 1) - interpolation_spread)
    side = round(128 * variance) / 256
    return np.array([side, 1 - 2 * side, side], np.float32)
