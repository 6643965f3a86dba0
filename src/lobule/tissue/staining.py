"""Tell stained tissue from glass on the overview."""

import cv2
import numpy as np

from lobule.geometry import Floats, Mask
from lobule.tissue.density import Density, odd
from lobule.tissue.shapes import closed, filled, grown, holding

_SHADING_UM = 120  # anything that changes more slowly than this may be the light or the glass
_FAT_CELL_UM = 140
_WALL_MPP = 8
_CLEFT_UM = 30
_SOLID_UM = 40
_LARGEST_HOLE_UM2 = 500**2
_SMALLEST_FRAGMENT_UM2 = 50**2


def stained_tissue(colours: Density, ink: Mask, mpp: float) -> Mask:
    """What is plainly stained, or is fine detail with the faintest tint, as the walls of fat are.

    Those marks are joined into pieces, with their fat cells and lumens, and specks are dropped.
    """
    stain = colours.stain
    plain = (stain > 0.1) & (colours.green > 0.15) & ~ink
    stain = np.asarray(cv2.blur(stain, (3, 3)))
    stain[ink] = 1  # so that glass between green strokes does not seem pinker than its surroundings
    darker = _above_surroundings(colours.green, mpp)
    # More glass means a coarser overview, in whose pixels a thin wall is that much fainter.
    dilution = min(1, _WALL_MPP / mpp)
    noise = np.clip(3.3 * np.percentile(darker[::4, ::4], 10), 0.03 * dilution, 0.08)
    tinted = _above_surroundings(stain, mpp) > 0.012 * dilution + 0.04 * darker
    faint = (darker > noise) & tinted & ~ink
    marks = plain | faint
    joined = filled(_bridged(marks, plain, mpp), _LARGEST_HOLE_UM2 / mpp**2) & ~ink
    return holding(joined, marks, min(_SMALLEST_FRAGMENT_UM2 / mpp**2, marks.size / 50))


def _bridged(marks: Mask, plain: Mask, mpp: float) -> Mask:
    """Fat is bridged from wall to wall, but not the bare glass between two solid pieces."""
    reach = _FAT_CELL_UM / 2 / mpp
    near = closed(marks, max(1.5, _CLEFT_UM / 2 / mpp))
    square = (odd(max(3, _SOLID_UM / mpp)),) * 2
    solid = cv2.blur(plain.view(np.uint8) * np.uint8(100), square) > 40
    walls = marks & ~grown(solid, max(2, _CLEFT_UM / 2 / mpp))
    return near | (closed(marks, reach) & grown(walls, 1.5 * reach))


def _above_surroundings(values: Floats, mpp: float) -> Floats:
    square = np.ones((odd(max(5, _SHADING_UM / mpp)),) * 2, np.uint8)
    return np.asarray(cv2.morphologyEx(values, cv2.MORPH_TOPHAT, square))
