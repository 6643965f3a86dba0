"""Morphology on masks, with lengths in pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lobule.geometry import Floats, Mask


class Piece(NamedTuple):
    """One connected part of a mask."""

    place: tuple[slice, slice]
    mask: Mask  # within the place

    def depth(self) -> Floats:
        """Each pixel's distance from the outside."""
        return distance_to(~np.pad(self.mask, 1))[1:-1, 1:-1]


def distance_to(mask: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3))


def grown(mask: Mask, radius: float) -> Mask:
    return distance_to(mask) <= radius


def closed(mask: Mask, radius: float) -> Mask:
    """Bridge gaps narrower than twice the radius. The image's edge is not a gap's other side."""
    margin = int(radius) + 2
    bridged = ~grown(~grown(np.pad(mask, margin), radius), radius)
    return bridged[margin:-margin, margin:-margin] | mask


def opened(mask: Mask, width: float) -> Mask:
    """Drop whatever is narrower than the width."""
    square = np.ones((2 * round((width - 1) / 2) + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square) > 0


def holding(mask: Mask, seeds: Mask, least: float = 1) -> Mask:
    """The pieces of the mask that hold at least so many seeds."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    kept = np.bincount(labels[seeds & mask], minlength=count) >= max(1, least)
    return np.asarray(np.take(kept, np.asarray(labels, np.int32)))


def filled(mask: Mask, area: float) -> Mask:
    """Fill the holes that are smaller than the area or, at the image's edge, than a tenth of it."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    largest = np.full(len(stats), area)
    largest[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = area / 10
    return np.asarray(
        mask | np.take(stats[:, cv2.CC_STAT_AREA] < largest, np.asarray(labels, np.int32))
    )


def pieces(mask: Mask, least_area: float) -> Iterator[Piece]:
    """The largest first."""
    if not mask.any():
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for label in np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable") + 1:
        x, y, width, height, area = stats[label]
        if area < least_area:
            return
        place = np.s_[y : y + height, x : x + width]
        yield Piece(place, labels[place] == label)
