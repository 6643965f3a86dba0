"""Whether tissue is too far out of focus to read."""

import cv2
import numpy as np

from lobule.geometry import Pixels


def blurred(pixels: Pixels, mpp: float) -> bool:
    """Judge one window of 200-450 µm, read at about 1.8 µm/px."""
    green = pixels[..., 1].astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(green, (0, 0), um / mpp) for um in (2, 8))
    detail, structure = np.abs(green - fine).mean(), np.abs(fine - coarse).mean()
    return bool(structure > 2 and detail < 0.15 * structure)
