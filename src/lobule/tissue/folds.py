"""Folds: where the section lies on itself, and both stains are at least doubled."""

import cv2
import numpy as np

from lobule.geometry import Floats, Mask
from lobule.tissue.density import Density, odd
from lobule.tissue.shapes import Piece, grown, opened, pieces

_SURROUNDINGS_UM = 600
_NARROWEST_UM, _SHORTEST_UM = 20, 400
_DOUBLED = 1.7
_SAME_HUE = (0.1, 0.25)  # red and blue, each over green; blood takes far more blue than eosin does


def find_folds(colours: Density, tissue: Mask, mpp: float) -> Mask:
    """Long, straight bands, dark but of the same hue as the tissue on both sides.

    A duct's lining or a cord of tumour is dark too, but bluer than the stroma around it.
    """
    green = np.asarray(cv2.blur(colours.green, (odd(_NARROWEST_UM / mpp),) * 2), np.float32)
    dark = tissue & (green > 0.8) & (green > _DOUBLED * _surroundings(green, mpp))
    folds = np.zeros_like(tissue)
    bands = opened(dark, _NARROWEST_UM / mpp)
    for piece in pieces(bands, _NARROWEST_UM * _SHORTEST_UM / mpp**2):
        if _is_band(piece, mpp) and _doubles_its_sides(piece, colours):
            folds[piece.place] |= piece.mask
    return folds


def _surroundings(green: Floats, mpp: float) -> Floats:
    height, width = green.shape
    size = (max(1, round(width * mpp / 40)), max(1, round(height * mpp / 40)))
    coarse = cv2.convertScaleAbs(cv2.resize(green, size, interpolation=cv2.INTER_AREA), alpha=80)
    median = cv2.medianBlur(coarse, odd(_SURROUNDINGS_UM / 40))
    return np.asarray(cv2.resize(median, (width, height)) / np.float32(80))


def _is_band(piece: Piece, mpp: float) -> bool:
    across, along = np.sqrt(12 * np.abs(np.linalg.eigvalsh(np.cov(np.nonzero(piece.mask)))))
    return bool(along * mpp >= _SHORTEST_UM and along >= 8 * across)


def _doubles_its_sides(piece: Piece, colours: Density) -> bool:
    margin = int(piece.depth().max()) + 4
    rows, columns = (slice(max(0, s.start - margin), s.stop + margin) for s in piece.place)
    around = np.dstack([channel[rows, columns] for channel in colours])
    band = np.zeros(around.shape[:2], bool)
    top, left = piece.place[0].start - rows.start, piece.place[1].start - columns.start
    band[top : top + piece.mask.shape[0], left : left + piece.mask.shape[1]] = piece.mask
    sides = around[grown(band, margin) & ~grown(band, 2)]
    if not len(sides) or np.mean(sides[:, 1] > 0.1) < 0.8:
        return False
    inside, outside = around[band].mean(axis=0), sides.mean(axis=0)
    same_hue = (np.abs(inside[::2] / inside[1] - outside[::2] / outside[1]) < _SAME_HUE).all()
    has_eosin = outside[0] < 0.85 * outside[1]  # without it, hue cannot tell cells from stroma
    return bool(same_hue and has_eosin and inside[1] > _DOUBLED * outside[1])
