"""Choose a reader by what a file holds."""

from pathlib import Path

from lobule.errors import SlideError
from lobule.slides.discovery import check_companions, slide_files, with_companions
from lobule.slides.formats import CONVERTERS, UNREADABLE
from lobule.slides.plain import PlainImage, is_plain
from lobule.slides.pyramid import Pyramid
from lobule.slides.scale import choose_scale
from lobule.slides.slide import Slide

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_slide(path: str | Path, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image; `mpp` overrides the scale in the file.

    Raises SlideError if it cannot be read, or if its scale is unknown or too coarse.
    """
    path = Path(path)
    try:
        pyramid = _open_pyramid(with_companions(path))
    except SlideError:
        raise
    except PermissionError as error:
        raise SlideError("Reading the file is not permitted; check its permissions.") from error
    except Exception as error:  # a damaged file can raise anything from the readers' parsers
        cause = str(error).rstrip(".") or type(error).__name__
        raise SlideError(f"The file is damaged or truncated ({cause}); copy it again.") from error
    try:
        return Slide(path, pyramid, choose_scale(pyramid.mpp, mpp), slide_files(path))
    except BaseException:
        pyramid.close()
        raise


def _open_pyramid(path: Path) -> Pyramid:
    header = _header(path)
    check_companions(path)
    # The `.mrxs` file itself is a JPEG thumbnail.
    if is_plain(header) and path.suffix.lower() != ".mrxs":
        return PlainImage(path)

    from lobule.slides import scanners

    if header[4:7] == b"KFB":
        return scanners.open_kfb(path)
    vendor = scanners.detect_vendor(path)
    if header[:4] in _TIFF_SIGNATURES:
        return _open_tiff(path, vendor)
    if vendor is None:
        raise SlideError(
            "The file is not a slide or an image in a format that Lobule knows; "
            "check that it is the right file, and not truncated."
        )
    try:
        slide = scanners.open_with_openslide(path)
    except scanners.OpenSlideError as error:
        other = f", or {CONVERTERS[vendor]}" if vendor in CONVERTERS else ""
        raise SlideError(
            f"The slide is truncated or cannot be opened ({error}); "
            f"copy all of its files again{other}."
        ) from error
    if vendor == "dicom":
        slide.check_last_tiles()
    return slide


def _header(path: Path) -> bytes:
    if not path.exists():
        raise SlideError("The file does not exist; check its path.")
    if reason := UNREADABLE.get(path.suffix.lower()):
        raise SlideError(reason)
    if not path.is_file():
        raise SlideError("This is not a readable file; check its path and permissions.")
    with path.open("rb") as file:
        if not (header := file.read(16)):
            raise SlideError("The file is empty; copy it again.")
    return header


def _open_tiff(path: Path, vendor: str | None) -> Pyramid:
    """OpenSlide knows each scanner's ways, but sees only the first image of any other TIFF.

    Aperio's JPEG tiles are decoded directly, which gives the same pixels several times faster.
    """
    from lobule.slides import scanners
    from lobule.slides.tiff import TiffPyramid

    if vendor in {None, "generic-tiff", "aperio"}:
        tiff = TiffPyramid(path)
        if vendor != "aperio" or tiff.is_full_jpeg:
            return tiff
        tiff.close()
    try:
        return scanners.open_with_openslide(path)
    except scanners.OpenSlideError:
        return TiffPyramid(path)
