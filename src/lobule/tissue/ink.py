"""Pen on the coverslip and ink on the margins.

No H&E is green, yellow or black, so those inks are told by colour. Navy and red are also the
colours of lymphocytes and blood, so they are looked at closely: ink has no cells in it.
"""

import math
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import DamagedRegionError
from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides import Slide
from lobule.tissue.density import Density, density, odd, without_pink
from lobule.tissue.shapes import Piece, closed, distance_to, filled, grown, holding, opened, pieces

_NARROWEST_UM = 12
_FRINGE_UM = 60  # a stroke fades out over this distance
_WIDEST_STROKE_UM = 1500
_SMALLEST_BLOT_UM2 = 80**2
_CLOSE_LOOKS = 24  # pieces of each doubtful colour; the rest stay tissue
_CLOSE_MPP = 1.8


class Ink(NamedTuple):
    """On tissue and on glass alike."""

    mask: Mask
    black: Mask


class _Hues(NamedTuple):
    """A slide's usual red and blue density, as shares of green."""

    red: float
    blue: float


def find_ink(slide: Slide, overview: Pixels, glass: Floats, mpp: float) -> Ink:
    smooth = np.asarray(cv2.blur(overview, (odd(_NARROWEST_UM / mpp),) * 2), np.uint8)
    colours = density(smooth, without_pink(glass))
    usual = _usual_hues(colours)
    black = _black(colours, usual, mpp)
    cold = _green_and_blue(slide, colours, usual, mpp)
    return Ink(
        black | cold | _yellow(colours, usual, mpp) | _red(slide, colours, usual, mpp), black
    )


def under_ink(ink: Ink, tissue: Mask, mpp: float) -> Mask:
    """Ink hides what it lies on, which is taken to be whatever shows nearest to it.

    Black is also the colour of what some scanners leave out, and of a microscope's field stop, so
    it counts only where tissue lies on both sides.
    """
    if not ink.mask.any():
        return ink.mask
    reach = _WIDEST_STROKE_UM / 2 / mpp
    to_tissue = distance_to(tissue)
    to_glass = distance_to(opened(~tissue & ~ink.mask, _FRINGE_UM / mpp))
    hidden = ink.mask & (to_tissue < to_glass) & (to_tissue < reach)
    if (hidden & ink.black).any():
        hidden &= ~ink.black | closed(tissue, reach)
    return hidden


def _usual_hues(colours: Density) -> _Hues:
    """Ink must stand out from this slide's own staining, however blue or brown that is."""
    step = max(1, round(math.sqrt(colours.green.size / 100_000)))
    sample = Density(*(channel[::step, ::step] for channel in colours))
    tissue = (sample.stain > 0.03) & (sample.green > 0.2)
    if not tissue.any():
        return _Hues(0.7, 0.5)
    red, blue = (np.median(other[tissue] / sample.green[tissue]) for other in sample[::2])
    return _Hues(min(float(red), 1.15), float(blue))


def _black(colours: Density, usual: _Hues, mpp: float) -> Mask:
    red, green, blue = colours
    least = np.minimum(red, blue)
    grey = least > 0.8 * green
    core = grey & (green > 1.3) & ((blue > usual.blue * green + 0.1) | (least > 2.2))
    return _with_fringe(core, grey & (green > 0.7), mpp)


def _green_and_blue(slide: Slide, colours: Density, usual: _Hues, mpp: float) -> Mask:
    red, green, blue = colours
    excess = red - max(1.3, usual.red + 0.3) * green
    core = opened(excess > 0.25, _NARROWEST_UM / mpp)
    if core.any():
        core = holding(excess > 0.12, core)
    navy = (red > np.clip(usual.red + 0.1, 0.95, 1.05) * green) & (red > blue + 0.7)
    for piece in islice(pieces(navy, _SMALLEST_BLOT_UM2 / mpp**2), _CLOSE_LOOKS):
        if _grain(slide, piece, mpp, channel=0) < 0.06:
            core[piece.place] |= piece.mask
    return _with_fringe(core, red > max(0.9, usual.red + 0.15) * green + 0.03, mpp)


def _yellow(colours: Density, usual: _Hues, mpp: float) -> Mask:
    red, green, blue = colours
    excess = blue - max(1.2, usual.blue + 0.3) * green
    return _with_fringe((excess > 0.3) & (green > red), excess > 0.05, mpp)


def _red(slide: Slide, colours: Density, usual: _Hues, mpp: float) -> Mask:
    """Only a slide with an unmistakable stroke has red ink; then its paler strokes count too."""
    red, green, blue = colours
    warmth = max(0.42, usual.blue - usual.red + 0.3)
    # Where the pen outweighs the tissue, the usual hue is the pen's: only evenness can tell.
    stands_out, warmth = warmth <= 0.6, min(warmth, 0.6)
    excess = blue - red - warmth * green
    deep = opened((excess > 0) & (green > 0.9), _NARROWEST_UM / mpp)
    large = islice(pieces(deep, 4 * _SMALLEST_BLOT_UM2 / mpp**2), _CLOSE_LOOKS)
    if not (strokes := list(filter(_is_stroke, large))):
        return np.zeros_like(deep)
    tinted = (excess > 0) & (green > 0.1)
    on_glass = _lying_on_glass(tinted, green < 0.1, mpp)
    for piece in strokes:
        no_nuclei = red[piece.place] < 0.25 * green[piece.place]
        alone = (on_glass[piece.place] & no_nuclei)[piece.mask].mean() > 0.7
        roughest = (0.1 if alone else 0.045) if stands_out else 0.015
        if _grain(slide, piece, mpp, channel=1) < roughest:
            pen = holding(tinted, deep) | on_glass
            return _with_fringe(pen, (excess > -0.15 * green) & (green > 0.03), mpp)
    return np.zeros_like(deep)


def _with_fringe(core: Mask, pale: Mask, mpp: float) -> Mask:
    core = opened(core, _NARROWEST_UM / mpp)
    if not core.any():
        return core
    x, y, width, height = cv2.boundingRect(core.view(np.uint8))
    reach = math.ceil(_FRINGE_UM / mpp) + 3
    near = np.s_[max(0, y - reach) : y + height + reach, max(0, x - reach) : x + width + reach]
    ink = holding(core[near] | (pale[near] & grown(core[near], _FRINGE_UM / mpp)), core[near])
    ink = cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    core[near] = filled(ink, _SMALLEST_BLOT_UM2 / mpp**2)
    return core


def _lying_on_glass(mask: Mask, bare: Mask, mpp: float) -> Mask:
    """The pieces whose outline mostly borders bare glass."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    rims = mask & grown(~mask, 1.5)
    beside_glass = np.bincount(
        labels[rims & grown(bare, max(2.5, _FRINGE_UM / mpp))], minlength=count
    )
    mostly = beside_glass > np.bincount(labels[rims], minlength=count) / 2
    return np.asarray(np.take(mostly, np.asarray(labels, np.int32)))


def _is_stroke(piece: Piece) -> bool:
    """Near its full width for at least three times that length, unlike a pool of blood."""
    depth = piece.depth()
    return bool(np.sum(depth > depth.max() / 2) > 6 * depth.max() ** 2)


def _grain(slide: Slide, piece: Piece, mpp: float, channel: int) -> float:
    """How uneven the smoother third of the piece is at high power, as a share of its density."""
    depth = piece.depth()
    rows, columns = np.nonzero(depth >= 0.6 * depth.max())
    close_mpp = max(_CLOSE_MPP, slide.mpp_x)
    side = close_mpp * float(np.clip(0.8 * depth.max() * mpp / close_mpp, 9, 36))
    grains = []
    for spot in np.linspace(0, len(rows) - 1, 9).astype(int):
        x = (piece.place[1].start + columns[spot] + 0.5) * mpp - side / 2
        y = (piece.place[0].start + rows[spot] + 0.5) * mpp - side / 2
        try:
            values = density(slide.read(Box(x, y, side, side), close_mpp))[channel]
        except DamagedRegionError:
            grains.append(math.inf)
        else:
            grains.append((values - cv2.blur(values, (7, 7))).std() / max(values.mean(), 0.1))
    return float(sorted(grains)[2])
