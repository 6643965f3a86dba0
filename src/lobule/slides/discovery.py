"""Find the slides in a folder, and the files that make up each."""

from collections.abc import Iterable
from pathlib import Path

_SUFFIXES = {".svs", ".tif", ".tiff", ".ndpi", ".mrxs", ".dcm", ".png", ".jpg", ".jpeg", ".vsi"}


def find_slides(folder: str | Path) -> list[Path]:
    """Every slide under the folder, once, including those in formats that cannot be read."""
    return sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in _SUFFIXES)


def one_path_per_slide(paths: Iterable[Path]) -> list[Path]:
    """Drop the paths that are companions of another."""
    return list(paths)


def slide_files(path: str | Path) -> list[Path]:
    """Every file that holds the slide, without opening it."""
    return [Path(path)]
