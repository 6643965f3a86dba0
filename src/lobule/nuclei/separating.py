"""From the network's maps to numbered nuclei: each pixel joins the centre that it points at.

Every rule looks only a few pixels around, so a tile with a margin gives the whole image's answer.
"""

import cv2
import numpy as np

from lobule.geometry import Floats
from lobule.nuclei.features.pixels import Indices, Labels, NuclearPixels
from lobule.nuclei.network import Maps

_NUCLEUS = 0.0  # log-odds
_CENTRE = 0.15
_CENTRES_APART = 3  # pixels
_FURTHEST_MISS = 6.0
_FEWEST_PIXELS = 12  # 3 µm²


def separate(maps: Maps) -> tuple[Labels, Indices]:
    """The labels, and the x and y of the centre for each of their numbers; some may go unused."""
    height, width = maps.nucleus.shape
    centres = _centres(maps.centre)
    labels = np.zeros((height, width), np.int32)
    if len(centres):
        rows, columns = np.nonzero(maps.nucleus > _NUCLEUS)
        x = np.rint(columns + maps.to_centre[0, rows, columns]).clip(0, width - 1).astype(int)
        y = np.rint(rows + maps.to_centre[1, rows, columns]).clip(0, height - 1).astype(int)
        labels[rows, columns] = _nearest_centres(centres, labels.shape)[y, x]
    return _made_solid(labels), np.vstack([(0, 0), centres])


def _centres(log_odds: Floats) -> Indices:
    chance = cv2.GaussianBlur(1 / (1 + np.exp(-log_odds.clip(-30, 30))), (5, 5), 1.0)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _CENTRES_APART + 1,) * 2)
    peaks = (chance == cv2.dilate(chance, disc)) & (chance > _CENTRE)
    return np.column_stack(np.nonzero(peaks)[::-1])


def _nearest_centres(centres: Indices, shape: tuple[int, ...]) -> Labels:
    """The number of the nearest centre, or 0 where none is near; the nearest is painted last."""
    reach = int(_FURTHEST_MISS)
    steps = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    lengths = np.hypot(*steps.T)
    padded = np.zeros((shape[0] + 2 * reach, shape[1] + 2 * reach), np.int32)
    numbers = np.arange(1, len(centres) + 1)
    for index in np.argsort(-lengths, kind="stable"):
        if lengths[index] <= _FURTHEST_MISS:
            x, y = (centres + steps[index] + reach).T
            padded[y, x] = numbers
    return padded[reach:-reach, reach:-reach]


def _made_solid(labels: Labels) -> Labels:
    """Each nucleus's largest piece with its holes filled, unless that is a mere speck."""
    solid, pixels = np.zeros_like(labels), NuclearPixels.of(labels)
    for number, (left, top, right, bottom) in zip(pixels.numbers, pixels.boxes, strict=True):
        mask = (labels[top:bottom, left:right] == number).view(np.uint8)
        count, pieces = cv2.connectedComponents(mask, connectivity=4)
        if count > 2:
            mask = (pieces == np.bincount(pieces.ravel())[1:].argmax() + 1).view(np.uint8)
        if cv2.countNonZero(mask) >= _FEWEST_PIXELS:
            border = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(mask, border, 0, 1, cv2.FILLED)
            # Numbers rise, so a nucleus within another's hole either stays whole or goes whole.
            solid[top:bottom, left:right][mask.view(np.bool_)] = number
    return solid
