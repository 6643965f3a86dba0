"""Co-occurrence and run-length measures: distance 1, four directions, nucleus pixels only."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats, Mask
from lobule.nuclei.features.pixels import Indices, NuclearPixels, ratio

LEVELS = 8
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # steps down and across
_FIRST, _SECOND = np.indices((LEVELS, LEVELS), np.float64).reshape(2, -1)
_GREYS = np.arange(1.0, LEVELS + 1)

Levels = NDArray[np.uint8]


class Scan(NamedTuple):
    """The pixels of each nucleus, line by line in one direction."""

    order: Indices
    follows: Mask  # whether each pixel but the first is the neighbour of the one before it


def scans_of(pixels: NuclearPixels) -> list[Scan]:
    side = int(pixels.boxes.max()) + 2
    scans = []
    for down, across in _DIRECTIONS:
        line = pixels.columns * down - pixels.rows * across + side
        keys = (pixels.nucleus * 3 * side + line) * side + (pixels.rows if down else pixels.columns)
        order = np.argsort(keys)
        scans.append(Scan(order, np.diff(keys[order]) == 1))
    return scans


def quantise(values: Floats, pixels: NuclearPixels) -> Levels:
    """Equal steps over each nucleus's own range, so that depth of staining changes no texture."""
    least = pixels.least(values)
    scale = LEVELS / np.maximum(pixels.most(values) - least, 1e-9)
    levels = (values - pixels.spread(least)) * pixels.spread(scale) + 1e-9
    return np.asarray(np.minimum(levels, LEVELS - 1), np.uint8)


def texture_measures(levels: Levels, pixels: NuclearPixels, scans: list[Scan]) -> dict[str, Floats]:
    """Each measure's mean over the directions in which it is defined."""
    directions = []
    for scan in scans:
        scanned = levels[scan.order]
        directions.append(
            _co_occurrence(scanned, scan.follows, pixels) | _runs(scanned, scan.follows, pixels)
        )
    stacks = {name: np.array([one[name] for one in directions]) for name in directions[0]}
    return {
        name: ratio(np.nansum(stack, axis=0), np.isfinite(stack).sum(axis=0))
        for name, stack in stacks.items()
    }


def _co_occurrence(levels: Levels, follows: Mask, pixels: NuclearPixels) -> dict[str, Floats]:
    """As ITK's HistogramToTextureFeaturesFilter, whose two correlations are not Pearson's."""
    cells = LEVELS**2 + 1  # the last takes the pairs that are not neighbours
    pairs = np.where(follows, levels[:-1] * LEVELS + levels[1:], np.uint8(cells - 1))
    counts = np.bincount(pixels.nucleus[1:] * cells + pairs, minlength=len(pixels) * cells)
    square = counts.reshape(-1, cells)[:, :-1].reshape(-1, LEVELS, LEVELS)
    both_ways = (square + square.transpose(0, 2, 1)).reshape(-1, LEVELS**2).astype(np.float64)
    shares = ratio(both_ways, both_ways.sum(axis=1, keepdims=True))

    def expected(values: Floats) -> Floats:
        return np.asarray(np.einsum("nc,c->n", shares, values))

    mean, product = expected(_FIRST), expected(_FIRST * _SECOND)
    variance = expected(_FIRST**2) - mean**2
    second, third, fourth = (expected((_FIRST + _SECOND) ** power) for power in (2, 3, 4))
    marginals = np.einsum("nij->ni", shares.reshape(-1, LEVELS, LEVELS))
    return {
        "correlation": ratio(product - mean**2, variance**2),
        "clusterShade": third - 6 * mean * second + 16 * mean**3,
        "clusterProm": fourth - 8 * mean * third + 24 * mean**2 * second - 48 * mean**4,
        "energy": np.einsum("nc,nc->n", shares, shares),
        "entropy": -np.einsum("nc,nc->n", shares, np.log2(np.maximum(shares, 1e-30))),
        "haraCorr": ratio(product - LEVELS**-2, marginals.var(axis=1)),
        "inertia": expected((_FIRST - _SECOND) ** 2),
        "IDM": expected(1 / (1 + (_FIRST - _SECOND) ** 2)),
    }


def _runs(levels: Levels, follows: Mask, pixels: NuclearPixels) -> dict[str, Floats]:
    """As Galloway, Chu et al. and Dasarathy and Holder define them; grey levels count from 1."""
    starts = np.flatnonzero(np.r_[True, ~follows | (levels[1:] != levels[:-1])])
    lengths, nucleus = np.diff(starts, append=len(levels)), pixels.nucleus[starts]
    cells, squares = nucleus * LEVELS + levels[starts], lengths.astype(np.float64) ** 2
    runs, short, long = (
        np.bincount(cells, weights, len(pixels) * LEVELS).reshape(-1, LEVELS)
        for weights in (None, 1 / squares, squares)
    )
    longest = int(lengths.max())
    by_length = np.bincount(nucleus * longest + lengths - 1, minlength=len(pixels) * longest)
    low, high = _GREYS**-2, _GREYS**2
    terms = {
        "SRE": short,
        "LRE": long,
        "GLN": runs**2,
        "RLN": by_length.reshape(-1, longest) ** 2,
        "LGLRE": runs * low,
        "HGLRE": runs * high,
        "SRLGLE": short * low,
        "SRHGLE": short * high,
        "LRLGLE": long * low,
        "LRHGLE": long * high,
    }
    count = runs.sum(axis=1)
    return {name: np.einsum("nc->n", term) / count for name, term in terms.items()}
