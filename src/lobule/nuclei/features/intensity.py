"""The distribution of one channel within each nucleus."""

import numpy as np

from lobule.geometry import Floats
from lobule.nuclei.features.pixels import NuclearPixels, ratio


def intensity_measures(values: Floats, pixels: NuclearPixels) -> dict[str, Floats]:
    """The variance is the sample's; skewness and excess kurtosis are uncorrected, as in ImageJ."""
    mean = pixels.mean(values)
    deviations = values - pixels.spread(mean)
    squares = deviations * deviations
    second = pixels.mean(squares)
    scale = ratio(np.ones(len(pixels)), second)
    return {
        "mean": mean,
        "median": _medians(values, pixels),
        "variance": ratio(second * pixels.sizes, pixels.sizes - 1),
        "kurtosis": pixels.mean(squares * squares) * scale**2 - 3,
        "skewness": pixels.mean(squares * deviations) * scale**1.5,
    }


def _medians(values: Floats, pixels: NuclearPixels) -> Floats:
    """One sort serves all nuclei, once each is lifted above the one before it."""
    step = float(np.ptp(values)) + 1
    lifted = np.sort(values + pixels.nucleus * step)
    lower, upper = (lifted[pixels.starts + (pixels.sizes - odd) // 2] for odd in (1, 0))
    return np.asarray((lower + upper) / 2 - np.arange(len(pixels)) * step)
