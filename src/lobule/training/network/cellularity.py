"""A rough and quick map of where nuclei lie, at a scale too coarse to outline them."""

import cv2
import numpy as np

from lobule.geometry import Floats, Pixels

NUCLEUS_UM = 2.6  # the Gaussian width that answers best to a nucleus
SPREAD_UM = 20
LEAST_CONTRAST, MOST_CONTRAST = 0.012, 0.03  # in optical density
LEAST_DENSITY = 0.28  # above the picture's palest; where fat cells meet, it is less
PALE_SHARE = 0.4  # of a pale picture's range of density, which then serves instead


def cellularity(pixels: Pixels, mpp: float) -> Floats:
    """Around each pixel, the share of the picture that is the centre of a dark spot.

    Haematoxylin takes red and eosin does not. A spot curves both ways, and a fibre or the wall of
    a fat cell only one. The contrast asked for follows the picture's, so pale nuclei count too.
    """
    density = -np.log((pixels[..., 0].astype(np.float32) + 1) / 256)
    width = NUCLEUS_UM / mpp
    smooth = cv2.GaussianBlur(density, (0, 0), width)
    across, down, mixed = (
        cv2.Sobel(smooth, cv2.CV_32F, *order) * width**2 / 4 for order in ((2, 0), (0, 2), (1, 1))
    )
    weaker_curvature = -(across + down) / 2 - np.hypot((across - down) / 2, mixed)
    strongest = np.percentile(weaker_curvature[::3, ::3], 99.5)
    contrast = np.clip(0.3 * strongest, LEAST_CONTRAST, MOST_CONTRAST)
    palest, darkest = np.percentile(smooth[::3, ::3], (1, 99.5))
    dark = smooth > palest + min(LEAST_DENSITY, PALE_SHARE * (darkest - palest))
    spots = ((weaker_curvature > contrast) & dark).astype(np.float32)
    side = round(2 * SPREAD_UM / mpp) | 1
    return np.asarray(cv2.blur(spots, (side, side)))
