"""Recognising a slide by its content, whatever its name."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.slides import slide_files

_WHOLE_UP_TO, _BLOCKS, _BLOCK = 16 * 2**20, 128, 2**15

_LIKENESS_PREFIX, _LIKENESS_SIDE, _LIKENESS_PIXELS = "likeness:", 16, 50_000_000
_LIKENESS_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
# Of 256 bits. A resized or recompressed copy changes a few; another image about half.
_LIKENESS_DISTANCE = 24


def fingerprint(path: str | Path) -> str:
    """A hash of the size and content of each of the slide's files. Raises OSError.

    A file above 16 MiB is sampled at 128 places, both ends among them.
    """
    files = {Path(path), *(file for file in slide_files(path) if file.is_file())}
    digests = sorted(_digest(file, *_state(file)) for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def fingerprint_if_readable(path: Path) -> str | None:
    try:
        return fingerprint(path) if path.is_file() and path.stat().st_size else None
    except OSError:
        return None


def _state(file: Path) -> tuple[int, tuple[int, ...]]:
    status = file.stat()
    return status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**15)
def _digest(file: Path, size: int, version: tuple[int, ...]) -> bytes:
    digest = hashlib.sha256(str(size).encode("ascii"))
    if not file.is_file():  # reading a pipe would never end
        raise OSError(f"{file} is not a file")
    with file.open("rb") as stream:
        if size <= _WHOLE_UP_TO:
            digest.update(stream.read(size))
        else:
            for block in range(_BLOCKS):
                stream.seek((size - _BLOCK) * block // (_BLOCKS - 1))
                digest.update(stream.read(_BLOCK))
    return digest.digest()


def likeness(path: Path) -> str | None:
    """A hash of how a microscope field looks, which survives resizing and saving again.

    None for a whole slide, and for an image so plain that others would look the same.
    """
    from PIL import Image

    side = 2 * _LIKENESS_SIDE
    try:
        if not path.is_file() or path.stat().st_size > 3 * _LIKENESS_PIXELS:
            return None
        with Image.open(path, formats=_LIKENESS_FORMATS) as image:
            if image.width * image.height > _LIKENESS_PIXELS:
                return None
            image.draft("L", (8 * side, 8 * side))
            grey = np.asarray(image.convert("L").resize((side, side), Image.Resampling.BOX), float)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    # The diagonal difference in each 2 × 2 block: blind to shading and to straight edges.
    texture = grey[::2, ::2] + grey[1::2, 1::2] - grey[::2, 1::2] - grey[1::2, ::2]
    if np.mean(np.abs(texture) > 2) < 0.25:
        return None
    strongest = np.abs(texture) >= np.quantile(np.abs(texture), 0.5)
    return _LIKENESS_PREFIX + np.packbits([texture > 0, strongest]).tobytes().hex()


class Likenesses:
    """The likenesses among a list of fingerprints."""

    def __init__(self, fingerprints: list[str]) -> None:
        self._bits = np.array([_bits(f) for f in fingerprints if f.startswith(_LIKENESS_PREFIX)])

    def match(self, path: Path) -> bool:
        if not len(self._bits) or (found := likeness(path)) is None:
            return False
        signs, strong = _bits(found)
        differing = (self._bits[:, 0] ^ signs) & (self._bits[:, 1] | strong)
        return bool(np.bitwise_count(differing).sum(axis=1).min() <= _LIKENESS_DISTANCE)


def _bits(likeness: str) -> NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex(likeness.removeprefix(_LIKENESS_PREFIX)), np.uint8).reshape(
        2, -1
    )
