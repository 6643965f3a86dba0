"""The colour channels in which intensity and texture are measured."""

import numpy as np

from lobule.geometry import Floats, Pixels

_SHARES = np.arange(256) / 255
_LINEAR = np.where(_SHARES > 0.04045, ((_SHARES + 0.055) / 1.055) ** 2.4, _SHARES / 12.92)
_DENSITY = -np.log10(np.maximum(_SHARES, 1 / 255))
_LUMINANCE = (0.212671, 0.715160, 0.072169)
# Haematoxylin, eosin and DAB (Ruifrok and Johnston 2001); DAB only completes the basis.
_STAINS = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78))
_HAEMATOXYLIN = np.linalg.inv(_STAINS)[:, 0]


def channels_of(colours: Pixels) -> dict[str, Floats]:
    """Seven channels of a list of sRGB colours; the eighth, L of Luv, equals L of Lab."""
    planes = np.ascontiguousarray(colours.T)
    red, green, blue = planes.astype(np.float64)
    luminance = sum(weight * _LINEAR[one] for weight, one in zip(_LUMINANCE, planes, strict=True))
    stain = sum(weight * _DENSITY[one] for weight, one in zip(_HAEMATOXYLIN, planes, strict=True))
    return {
        "R": red,
        "G": green,
        "B": blue,
        "HSV": np.maximum(np.maximum(red, green), blue),
        "Lab": np.where(luminance > 0.008856, 116 * np.cbrt(luminance) - 16, 903.3 * luminance),
        "HE": np.maximum(stain, 0),
        "BR": 100 * blue / (1 + red + green) * 256 / (1 + red + green + blue),
    }
