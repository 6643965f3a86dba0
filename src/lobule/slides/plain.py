"""PNG, JPEG and the other formats that hold one picture, which is decoded whole."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from lobule.errors import SlideError
from lobule.geometry import Pixels
from lobule.slides.colours import to_eight_bits, white_level
from lobule.slides.pyramid import MAX_DECODED_PIXELS, TO_PYRAMID, Level, Pyramid, on_glass

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "BMP": rb"BM....\0\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"....jP  |\xff\x4f\xff\x51",
    "GIF": rb"GIF8",
    "PPM": rb"P[56]\s",
}
# A field is read many times over. A larger picture would take too much memory twice.
_CONVERTED_AT_ONCE = 8_000_000  # pixels
_TOO_LARGE = (
    f"The image is past the limit of {MAX_DECODED_PIXELS // 10**6} megapixels "
    f"for a plain image; {TO_PYRAMID}."
)

# Pillow rejects a PNG with an ICC profile over 1 MB; a scanner's can be 13 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 32 * 2**20)


class PlainImage(Pyramid):
    """It states no scale: the dpi in such a file is a setting for print."""

    def __init__(self, image: Image.Image, frames: int = 1) -> None:
        details = {"reader": "Pillow", "format": (image.format or "image").lower()}
        super().__init__([Level(*image.size, 1, 1)], details)
        self.unread_scenes = [f"frame {number + 1}" for number in range(1, frames)]
        note_orientation(details, image.getexif().get(ExifTags.Base.Orientation))
        # Some writers add an alpha channel and leave it empty.
        unused_alpha = image.mode == "RGBA" and image.getchannel("A").getbbox() is None
        self._image = image.convert("RGB") if unused_alpha else image
        is_small = image.width * image.height <= _CONVERTED_AT_ONCE
        self._pixels = _as_rgb(self._image) if is_small else None

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if self._pixels is None:
            return _as_rgb(self._image.crop((x, y, x + width, y + height)))
        return self._pixels[y : y + height, x : x + width]

    def close(self) -> None:
        self._pixels = None
        self._image.close()


def _as_rgb(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        return on_glass(np.asarray(image.convert("RGBA")))
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def is_plain(header: bytes) -> bool:
    return any(re.match(signature, header, re.DOTALL) for signature in _SIGNATURES.values())


def note_orientation(details: dict[str, Any], orientation: object) -> None:
    """Viewers of slides ignore the tag too, and no diagnosis depends on which way is up."""
    if isinstance(orientation, int) and orientation != 1:
        details["orientation"] = f"as stored; the orientation tag ({orientation:d}) is not applied"


def check_plain_size(width: int, height: int) -> None:
    if width * height > MAX_DECODED_PIXELS:
        raise SlideError(_TOO_LARGE)


def open_plain(path: Path, formats: Sequence[str] = tuple(_SIGNATURES)) -> PlainImage:
    """Raises SlideError past the limit of size, and Pillow's own errors for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            bit_depth = file.read(25)[24:]  # if it is a PNG
            image = Image.open(file, formats=list(formats))
            check_plain_size(*image.size)
            # A camera's JPEG may carry a preview as a second frame.
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            if image.format == "PNG" and bit_depth == b"\x10":
                return PlainImage(_deep_png(path), frames)
            image.load()
            return PlainImage(image, frames)
    except Image.DecompressionBombError:
        raise SlideError(_TOO_LARGE) from None


def _deep_png(path: Path) -> Image.Image:
    """Pillow keeps only the upper 8 of 16 bits, where a 12-bit camera leaves next to nothing."""
    from imagecodecs import png_decode

    samples = np.atleast_3d(png_decode(path.read_bytes()))
    colours, alpha = np.split(samples, [1 if samples.shape[2] < 3 else 3], axis=2)
    parts = [to_eight_bits(p, white_level(p.max())) for p in (colours, alpha) if p.size]
    pixels = np.concatenate(parts, axis=2)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.format = "PNG"
    return image
