"""Samples that are not the 8-bit RGB that a file makes them out to be."""

import itertools
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lobule.errors import DamagedRegionError
from lobule.geometry import Pixels
from lobule.slides.pyramid import GLASS, Filtered, Pyramid

_PROBE = 96  # pixels a side


def white_level(peak: float) -> int:
    """Cameras put 10, 12 or 14 bits in 16, and seldom say so: go by the brightest value."""
    return next((2**bits for bits in (8, 10, 12, 14) if peak < 2**bits), 2**16)


def to_eight_bits(samples: NDArray[Any], white: float) -> Pixels:
    scaled = np.nan_to_num(samples * np.float32(256 / white))
    return np.asarray(np.clip(scaled, 0, 255), np.uint8)


def from_ycbcr(samples: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB))


class TrueColours(Filtered):
    """Converts the levels that hold YCbCr under an RGB tag.

    Converters copy JPEG and JPEG 2000 tiles and mislabel them, and writers disagree on what the
    codes 33003 and 33004 mean, so only the samples can tell.
    """

    def __init__(self, source: Pyramid) -> None:
        super().__init__(source)
        self._verdicts: dict[int, bool | None] = {}
        if self._is_ycbcr(len(self.levels) - 1):
            self.details["samples"] = "YCbCr under an RGB tag, converted"

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        pixels = self.source.read(level, x, y, width, height)
        if not self._is_ycbcr(level):
            return pixels
        absent = (pixels == GLASS).all(axis=2, keepdims=True)
        return np.where(absent, pixels, from_ycbcr(pixels))

    def _is_ycbcr(self, level: int) -> bool:
        """A level that shows nothing where it is probed follows the next coarser one."""
        if level not in self._verdicts:
            self._verdicts[level] = self._probe(level)
        verdict = self._verdicts[level]
        if verdict is None and level + 1 < len(self.levels):
            return self._is_ycbcr(level + 1)
        return bool(verdict)

    def _probe(self, level: int) -> bool | None:
        width, height = self.levels[level][:2]
        columns, rows = min(_PROBE, width), min(_PROBE, height)
        for across, down in itertools.product((0.5, 0.25, 0.75), repeat=2):
            x, y = int(across * (width - columns)), int(down * (height - rows))
            with suppress(DamagedRegionError):
                samples = self.source.read(level, x, y, columns, rows).reshape(-1, 3)
                samples = samples[(samples != GLASS).any(axis=1)]
                if len(samples) > 16 and samples.max() > 64:
                    return _looks_like_ycbcr(samples.astype(np.float32))
        return None


def _looks_like_ycbcr(samples: NDArray[np.float32]) -> bool:
    """In RGB all three channels lighten together. In YCbCr two stay near the middle."""
    brightest = samples[samples[:, 0] >= np.percentile(samples[:, 0], 90)].mean(axis=0)
    spread = samples.std(axis=0)
    off_centre = np.abs(brightest[1:] - 128).max()
    if spread[0] < 5:  # bare glass
        return bool(brightest[0] > 160 and off_centre < 14 and spread.max() < 5)
    slopes = np.cov(samples.T)[0, 1:] / spread[0] ** 2
    return bool(off_centre < 45 and spread[1:].max() < 0.6 * spread[0] and slopes.min() < 0.08)
