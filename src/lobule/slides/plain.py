"""PNG, JPEG and the other formats that hold one picture, which is decoded whole."""

import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from lobule.errors import SlideError
from lobule.geometry import Pixels
from lobule.slides.pyramid import MAX_DECODED_PIXELS, TO_PYRAMID, Level, Pyramid, on_glass

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "BMP": rb"BM",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"....jP  |\xff\x4f\xff\x51",
    "GIF": rb"GIF8",
    "PPM": rb"P[56]\s",
}

# Pillow rejects a PNG with an ICC profile over 1 MB; a scanner's can be 13 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 32 * 2**20)


class PlainImage(Pyramid):
    """It never states a scale: the dpi in such a file is a setting for print."""

    def __init__(self, path: Path) -> None:
        self._image, frames = _load(path)
        details = {"reader": "Pillow", "format": str(self._image.format).lower()}
        super().__init__([Level(*self._image.size, 1, 1)], details)
        self.unread_scenes = [f"frame {number + 1}" for number in range(1, frames)]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        part = self._image.crop((x, y, x + width, y + height))
        if part.has_transparency_data:
            return on_glass(np.asarray(part.convert("RGBA")))
        if part.mode == "I;16":
            part = Image.fromarray((np.asarray(part) >> 8).astype(np.uint8))
        return np.asarray(part if part.mode == "RGB" else part.convert("RGB"))

    def close(self) -> None:
        self._image.close()


def is_plain(header: bytes) -> bool:
    return any(re.match(signature, header, re.DOTALL) for signature in _SIGNATURES.values())


def _load(path: Path) -> tuple[Image.Image, int]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            image = Image.open(file, formats=list(_SIGNATURES))
            if image.width * image.height > MAX_DECODED_PIXELS:
                raise Image.DecompressionBombError
            # A camera's JPEG may carry a preview as a second frame.
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            image.load()
    except Image.DecompressionBombError:
        raise SlideError(
            f"The image is past the limit of {MAX_DECODED_PIXELS // 10**6} megapixels "
            f"for a plain image; {TO_PYRAMID}."
        ) from None
    return image, frames
