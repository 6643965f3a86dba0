"""From the samples that a TIFF stores to 8-bit RGB on glass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from lobule.geometry import Pixels
from lobule.slides.colours import from_ycbcr, to_eight_bits
from lobule.slides.pyramid import GLASS, on_glass

_DECODED_TO_RGB: set[int] = {
    COMPRESSION.JPEG,
    COMPRESSION.OJPEG,
    COMPRESSION.WEBP,
    COMPRESSION.JPEGXL,
    # These may or may not be, whatever their tags: `TrueColours` looks at the samples.
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
}


def to_rgb(samples: NDArray[Any], page: TiffPage, white: float) -> Pixels:
    """Samples are (height, width, channels), and run from 0 to `white`."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return np.asarray(colours.T.astype(np.uint8)[samples[..., 0]])
    if samples.dtype != np.uint8:
        samples = to_eight_bits(samples, white)
    if samples.shape[2] < 3:
        return np.repeat(samples[..., :1], 3, axis=2)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        light = 255 - samples.astype(np.uint16)
        return np.asarray(light[..., :3] * light[..., 3:4] // 255, np.uint8)
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _DECODED_TO_RGB:
        return from_ycbcr(samples)
    if samples.shape[2] == 4 and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,):
        return on_glass(samples)
    if samples.shape[2] == 4 and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        glass = (255 - samples[..., 3:].astype(np.uint16)) * GLASS // 255
        return np.asarray(np.minimum(samples[..., :3] + glass, 255), np.uint8)
    return np.ascontiguousarray(samples[..., :3])
