"""An image in memory, saved losslessly so that it is diagnosed exactly as a file is."""

import hashlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.errors import LobuleError
from lobule.store.files import replacing_file, writing

InMemory: TypeAlias = NDArray[Any] | Image.Image


def save_image(image: InMemory, folder: Path) -> Path:
    """Return its PNG, which is named for its pixels. Raises LobuleError if it is no RGB image."""
    if isinstance(image, Image.Image):
        image = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels = np.ascontiguousarray(_as_bytes(np.asarray(image)))
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(pixels.data)
    path = folder / f"image-{digest.hexdigest()[:12]}.png"
    if not path.exists():
        with writing(folder), replacing_file(path) as partial:
            Image.fromarray(pixels).save(partial, compress_level=1)
    return path


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise LobuleError(
            "An image must be RGB or RGBA, of shape (height, width, 3 or 4); "
            f"this has the shape {pixels.shape}."
        )
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        return np.asarray(np.rint(255 * pixels), np.uint8)
    raise LobuleError(
        f"An image must be uint8, or floats from 0 to 1; this is {pixels.dtype}. Convert it."
    )
