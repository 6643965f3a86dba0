"""Choose a reader by what a file holds."""

from pathlib import Path

from lobule.errors import SlideError
from lobule.slides.discovery import slide_files
from lobule.slides.plain import PlainImage
from lobule.slides.pyramid import Pyramid
from lobule.slides.scale import choose_scale
from lobule.slides.slide import Slide


def open_slide(path: str | Path, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image; `mpp` overrides the scale in the file.

    Raises SlideError if it cannot be read, or if its scale is unknown or too coarse.
    """
    path = Path(path)
    try:
        pyramid = _open_pyramid(path)
    except SlideError:
        raise
    except Exception as error:
        raise SlideError(f"The file cannot be read ({error}); copy it again.") from error
    try:
        return Slide(path, pyramid, choose_scale(pyramid.mpp, mpp), slide_files(path))
    except SlideError:
        pyramid.close()
        raise


def _open_pyramid(path: Path) -> Pyramid:
    import openslide

    from lobule.slides.scanners import open_with_openslide

    if openslide.OpenSlide.detect_format(path):
        return open_with_openslide(path)
    return PlainImage(path)
