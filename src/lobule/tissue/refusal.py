"""Refuse what is not H&E, by how its colours vary together at the scale of cells.

Where H&E gets darker it absorbs green most, whatever the laboratory, lamp or white balance. The
shading in a photograph takes all colours alike, and the brown of DAB takes blue most. The test is
lenient: H&E that is merely unfamiliar is for the model to notice.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import DamagedRegionError, RefusalError
from lobule.geometry import UM2_PER_MM2, Box, Floats, Mask, Pixels
from lobule.slides import Slide
from lobule.tissue.density import density, glass_colour
from lobule.tissue.dyes import ONLY_HE, judge_dyes, measure_dyes

_SAMPLES, _SAMPLE_UM, _SAMPLE_MPP = 12, 400, 1.8
_SQUARE = 24  # pixels a side that vote together


class Votes(NamedTuple):
    """The shares of the squares with detail that look like each stain."""

    he: float
    eosin: float
    dab: float
    foreign: float  # colours that no H&E has, as against those too grey to tell

    @property
    def for_he(self) -> bool:
        if self.dab > max(0.15, 2 * self.eosin):
            return False
        return self.he >= (0.5 if self.foreign > 0.25 else 0.2)


class _Sample(NamedTuple):
    mpp: float
    windows: list[Pixels]
    inked: list[Mask]  # for each window's pixels
    likeness: float


def refuse_empty(overview: Pixels) -> RefusalError:
    """The reason why an image has no stained tissue."""
    green = overview[..., 1]
    if _is_dark(overview):
        return _fluorescence()
    if np.ptp(overview, axis=2).max() <= 2 and np.mean(green < 0.85 * green.max()) > 0.02:
        return RefusalError(f"The image is greyscale, so it shows no stains; {ONLY_HE}")
    return RefusalError(
        "No H&E-stained tissue was found; check that this is the right image, "
        "and that the scan covers the section."
    )


def check_he(slide: Slide, overview: Pixels, tissue: Mask, ink: Mask) -> tuple[str, ...]:
    """Any doubts about the stain. Raises RefusalError unless the tissue looks like H&E."""
    if _is_dark(overview[tissue]):
        raise _fluorescence()
    if (sample := _sample(slide, tissue, ink)) is None:
        return ()
    _check_shading(sample, overview)
    light = _light_amid(tissue, overview)
    if (dyes := measure_dyes(sample.windows, sample.inked, light, sample.mpp)) is None:
        return ()
    return judge_dyes(dyes, tissue.mean() * slide.bounds.width * slide.bounds.height / UM2_PER_MM2)


def _light_amid(tissue: Mask, overview: Pixels) -> Floats:
    """Not from the margins: a tinted field may lie on white that no lamp ever lit."""
    left, top, width, height = cv2.boundingRect(tissue.view(np.uint8))
    rows = slice(top + height // 25, top + height - height // 25)
    columns = slice(left + width // 25, left + width - width // 25)
    return glass_colour(overview[rows, columns])


def _check_shading(sample: _Sample, overview: Pixels) -> None:
    measures = [_squares(window) for window in sample.windows]
    squares = np.concatenate([measure.reshape(-1, 6) for measure in measures])
    shares = [
        cv2.resize(ink.astype(np.float32), measure.shape[1::-1], interpolation=cv2.INTER_AREA)
        for ink, measure in zip(sample.inked, measures, strict=True)
    ]
    inked = np.concatenate(shares, axis=None) > 0
    if (votes := _vote(squares)) is None:
        raise refuse_empty(overview)
    if sample.likeness < 0.2:
        raise RefusalError(f"The image is noise, with no structure; {ONLY_HE}")
    # Much of a photograph passes for ink, so what lies clear of ink must be all the plainer.
    clear = _vote(squares[~inked])
    if votes.for_he or (clear and clear.he > 0.85 and inked.mean() < 0.8):
        return
    if _is_dark(overview):
        raise _fluorescence()
    like = "immunohistochemistry" if votes.dab > 0.15 else "another stain, swapped red and blue,"
    raise RefusalError(
        f"The colours are not those of H&E: this may be {like} or a photograph; {ONLY_HE}"
    )


def _fluorescence() -> RefusalError:
    return RefusalError(f"The image is dark, as in fluorescence or with the lamp off; {ONLY_HE}")


def _is_dark(pixels: Pixels) -> bool:
    """Stained tissue still lets through a good part of at least two colours."""
    colours = pixels.reshape(-1, 3)
    second_brightest = np.sort(colours[:: max(1, len(colours) // 50_000)], axis=1)[:, 1]
    return bool(np.percentile(second_brightest, 75) < 40)


def _sample(slide: Slide, tissue: Mask, ink: Mask) -> _Sample | None:
    """None if every place that was tried is damaged."""
    bounds = slide.bounds
    # A tiny field is looked at more closely, so that enough squares vote.
    closest = math.sqrt(bounds.width * bounds.height) / (10 * _SQUARE)
    mpp = max(slide.mpp_x, min(_SAMPLE_MPP, closest))
    windows, inked, likeness = [], [], 0.0
    for box in _sample_boxes(slide, tissue):
        try:
            window = slide.read(box, mpp)
            likeness = max(likeness, _neighbour_likeness(slide, box))
        except DamagedRegionError:
            continue
        top, left = int(box.y / bounds.height * len(ink)), int(box.x / bounds.width * ink.shape[1])
        bottom = math.ceil(box.bottom / bounds.height * len(ink))
        right = math.ceil(box.right / bounds.width * ink.shape[1])
        marks = ink[top:bottom, left:right].astype(np.float32)
        inked.append(cv2.resize(marks, window.shape[1::-1], interpolation=cv2.INTER_AREA) > 0)
        windows.append(window)
    return _Sample(mpp, windows, inked, likeness) if windows else None


def _sample_boxes(slide: Slide, tissue: Mask) -> list[Box]:
    """Squares of a grid, spread evenly over the tissue's area."""
    bounds = slide.bounds
    columns, rows = (max(1, round(side / _SAMPLE_UM)) for side in (bounds.width, bounds.height))
    width, height = bounds.width / columns, bounds.height / rows
    shares = cv2.resize(tissue.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    total = np.cumsum(shares.ravel() ** 2)
    chosen = np.unique(np.searchsorted(total, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * total[-1]))
    return [Box(i % columns * width, i // columns * height, width, height) for i in chosen.tolist()]


def _neighbour_likeness(slide: Slide, box: Box) -> float:
    """The correlation of neighbouring pixels as they are stored, which is nil only in noise."""
    x, y = round(box.x / slide.mpp_x), round(box.y / slide.mpp_y)
    width, height = min(256, slide.width - x), min(256, slide.height - y)
    stored = Box(x * slide.mpp_x, y * slide.mpp_y, width * slide.mpp_x, height * slide.mpp_y)
    green = slide.read(stored, slide.mpp_x)[..., 1].astype(np.float32)
    if width < 2 or green.std() < 8:
        return 1.0
    return float(1 - np.diff(green).var() / (2 * green.var()))


def _squares(sample: Pixels) -> Floats:
    """For each square: the mean density of each colour, then its covariance with green."""
    colours = np.dstack(density(sample))
    detail = cv2.GaussianBlur(colours, (0, 0), 1) - cv2.blur(colours, (21, 21))
    grid = (max(1, sample.shape[1] // _SQUARE), max(1, sample.shape[0] // _SQUARE))
    measures = (colours, detail * detail[..., 1:2])
    means = [cv2.resize(measure, grid, interpolation=cv2.INTER_AREA) for measure in measures]
    return np.dstack(means).astype(np.float32)


def _vote(squares: Floats) -> Votes | None:
    detailed = squares[squares[:, 4] > 0.012**2]
    if not len(detailed):
        return None
    red, green, blue = detailed[:, :3].T
    with_red, with_blue = detailed[:, 3] / detailed[:, 4], detailed[:, 5] / detailed[:, 4]
    dab = (with_blue > 1.15) & (with_red < 0.95)
    foreign = dab | (with_red > 1.3) | (blue > green + 0.3) | (red > green + 0.3)
    foreign |= np.maximum(with_red, with_blue) < 0.1  # stains absorb broadly; fluorophores do not
    foreign |= green - (red + blue) / 2 < 0.3 * (green - 1.2)  # dark H&E is purple, never black
    he = ~foreign & (with_red + with_blue < 1.84) & (with_blue < 1.05)
    return Votes(*(float(kind.mean()) for kind in (he, he & (with_red < 0.7), dab, foreign)))
