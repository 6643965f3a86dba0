"""Low-power views of a slide, and what is drawn on them."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lobule.errors import SlideError
from lobule.geometry import Box, Pixels
from lobule.heatmap.picture import Layer, cut
from lobule.slides import Slide
from lobule.tissue import Tissue

VIEW_PX = 1280  # the long side
SMALL_VIEW_PX, SMALL_VIEW_MPP = 640, 1.6  # a microscope field needs no more
ENOUGH_PX = 800  # the slide is read again only if the tissue's overview has fewer
STRIPE_PX = 12
VEIL = (255, 255, 255, 120)  # between the stripes, so that they show on ink of their own colour


class LeftOut(NamedTuple):
    title: str
    colour: tuple[int, int, int]


LEFT_OUT = {
    "ink": LeftOut("Pen or ink", (0, 110, 50)),
    "blur": LeftOut("Out of focus", (30, 70, 220)),
    "folds": LeftOut("Folds", (235, 115, 0)),
    "damaged": LeftOut("Damaged in the file", (30, 30, 30)),
}


class View(NamedTuple):
    """A picture of a part of the slide."""

    pixels: Pixels
    box: Box


class ScaleBar(NamedTuple):
    label: str
    share: float  # of the picture's width


def view_of(slide: Slide, tissue: Tissue, box: Box) -> View:
    """A picture of `box` that fits a screen, never finer than the slide."""
    long_side = max(box.width, box.height)
    low_power = min(SMALL_VIEW_MPP, long_side / SMALL_VIEW_PX)
    mpp = max(long_side / VIEW_PX, low_power, min(slide.mpp_x, slide.mpp_y))
    if long_side / tissue.mpp < ENOUGH_PX and min(box.width, box.height) >= mpp:
        try:
            return View(slide.read(box, mpp), box)
        except SlideError:
            mpp = max(mpp, tissue.mpp / 4)  # the overview, enlarged, has been read round the damage
    else:
        mpp = max(mpp, tissue.mpp)
    top, left = int(box.y / tissue.mpp), int(box.x / tissue.mpp)
    bottom, right = math.ceil(box.bottom / tissue.mpp), math.ceil(box.right / tissue.mpp)
    size = (max(1, round(box.width / mpp)), max(1, round(box.height / mpp)))
    filtering = cv2.INTER_AREA if mpp >= tissue.mpp else cv2.INTER_CUBIC
    pixels = cv2.resize(tissue.overview[top:bottom, left:right], size, interpolation=filtering)
    return View(np.asarray(pixels, np.uint8), box)


def view_of_tissue(slide: Slide, tissue: Tissue, whole: View) -> View:
    """The slide without its empty margins."""
    present = np.logical_or.reduce([tissue.mask, *tissue.artefacts.values()])
    x, y, width, height = (n * tissue.mpp for n in cv2.boundingRect(present.astype(np.uint8)))
    margin = max(0.04 * max(width, height), 200)
    left, top = max(x - margin, 0), max(y - margin, 0)
    right = min(x + width + margin, whole.box.right)
    bottom = min(y + height + margin, whole.box.bottom)
    box = Box(left, top, right - left, bottom - top)
    if box.width * box.height > 0.8 * whole.box.width * whole.box.height:
        return whole
    return view_of(slide, tissue, box)


def hatch_left_out(view: View, tissue: Tissue) -> Layer:
    """Stripes and an outline over the tissue that was not read, which no diagnosis has."""
    height, width = view.pixels.shape[:2]
    layer = np.zeros((height, width, 4), np.uint8)
    stripes = np.add.outer(np.arange(height), np.arange(width)) % STRIPE_PX < STRIPE_PX // 3
    for kind, mask in tissue.artefacts.items():
        if mask.any():
            colour = (*LEFT_OUT[kind].colour, 255)
            inside = cut(mask, tissue.mpp, view.box, layer.shape).astype(np.uint8)
            layer[inside > 0] = VEIL
            layer[stripes & (inside > 0)] = colour
            edges, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(layer, edges, -1, colour, 2)
    return layer


def scale_bar(width_um: float) -> ScaleBar:
    """The longest round length within a quarter of a picture's width."""
    decade = 10 ** math.floor(math.log10(width_um / 4))
    length = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= width_um / 4)
    label = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    return ScaleBar(label, length / width_um)


def jpeg(pixels: Pixels) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def png(pixels: NDArray[np.generic]) -> bytes:
    """Encode RGB or RGBA."""
    order = cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR
    return cv2.imencode(".png", cv2.cvtColor(np.asarray(pixels, np.uint8), order))[1].tobytes()
