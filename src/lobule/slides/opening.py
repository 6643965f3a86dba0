"""Choose a reader by what a file holds."""

import re
from functools import cache, partial
from pathlib import Path

from lobule.errors import SlideError
from lobule.slides.colours import TrueColours
from lobule.slides.dicom import TO_DECODABLE, is_dicom, open_field
from lobule.slides.discovery import check_companions, is_mirax_data, slide_files, with_companions
from lobule.slides.eyepiece import without_surround
from lobule.slides.formats import (
    ARCHIVE,
    CONVERTERS,
    HEIF,
    MIRAX_DATA,
    TIFF_SIGNATURES,
    UNREADABLE,
    UNREADABLE_SIGNATURES,
)
from lobule.slides.plain import is_plain, open_plain
from lobule.slides.pyramid import Pyramid
from lobule.slides.scale import choose_scale
from lobule.slides.scale_estimate import estimate_mpp
from lobule.slides.slide import Slide

_USUAL_MPP = 0.5  # only where the search for the scale starts


def open_slide(path: str | Path, mpp: float | None = None, *, is_fallback: bool = False) -> Slide:
    """Open a slide or a plain image.

    `mpp` overrides the scale in the file, unless it `is_fallback` for files that have none.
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
        estimate = cache(partial(_estimated_mpp, path, pyramid))
        scale, doubts = choose_scale(pyramid, mpp, is_fallback, estimate)
        pyramid.doubts += doubts
        return Slide(path, pyramid, scale, slide_files(path))
    except BaseException:
        pyramid.close()
        raise


def _estimated_mpp(path: Path, pyramid: Pyramid) -> float | None:
    estimate = estimate_mpp(Slide(path, pyramid, (_USUAL_MPP, _USUAL_MPP), []))
    return estimate.mpp if estimate else None


def _open_pyramid(path: Path) -> Pyramid:
    header = _header(path)
    check_companions(path)
    # The `.mrxs` file itself is a JPEG thumbnail.
    is_picture = is_plain(header) and path.suffix.lower() != ".mrxs"
    pyramid = open_plain(path) if is_picture else _open_scan(path, header)
    try:
        return without_surround(pyramid if is_picture else TrueColours(pyramid))
    except BaseException:
        pyramid.close()
        raise


def _open_scan(path: Path, header: bytes) -> Pyramid:
    from lobule.slides import scanners

    if header[4:7] == b"KFB":
        return scanners.open_kfb(path)
    vendor = scanners.detect_vendor(path)
    if header[:4] in TIFF_SIGNATURES and vendor != "dicom":
        return _open_tiff(path, vendor)
    if vendor is None and is_dicom(header):
        return open_field(path)
    if vendor is None:
        raise SlideError(_why_unknown(header))
    try:
        slide = scanners.open_with_openslide(path)
    except scanners.OpenSlideError as error:
        if "transfer syntax" in str(error).lower():
            raise SlideError(f"The slide cannot be decoded ({error}); {TO_DECODABLE}.") from error
        other = f", or {CONVERTERS[vendor]}" if vendor in CONVERTERS else ""
        raise SlideError(
            f"The slide is truncated or cannot be opened ({error}); "
            f"copy all of its files again{other}."
        ) from error
    if vendor == "dicom":
        slide.check_last_tiles()
    elif vendor == "zeiss":
        slide.restore_deep_samples()
    return slide


def _why_unknown(header: bytes) -> str:
    for signature, reason in UNREADABLE_SIGNATURES.items():
        if re.match(signature, header, re.DOTALL):
            return reason
    return (
        "The file is not a slide or an image in a format that Lobule knows; "
        "check that it is the right file, and not truncated."
    )


def _header(path: Path) -> bytes:
    if not path.exists():
        raise SlideError("The file does not exist; check its path.")
    reason = UNREADABLE.get(path.suffix.lower())
    if path.is_dir() and is_mirax_data(file.name for file in path.iterdir()):
        raise SlideError(MIRAX_DATA)
    if not path.is_file():
        raise SlideError(reason or "This is not a readable file; check its path and permissions.")
    with path.open("rb") as file:
        if not (header := file.read(132)):
            raise SlideError("The file is empty; copy it again.")
    # Some unreadable formats begin with a preview in TIFF or JPEG, but these two never do.
    misnamed = reason in (HEIF, ARCHIVE) and (is_plain(header) or header[:4] in TIFF_SIGNATURES)
    if reason and not misnamed:
        raise SlideError(reason)
    return header


def _open_tiff(path: Path, vendor: str | None) -> Pyramid:
    """OpenSlide knows each scanner's ways, but sees only the first image of any other TIFF.

    Aperio's JPEG tiles are decoded directly, which gives the same pixels several times faster.
    """
    from lobule.slides import scanners
    from lobule.slides.tiff import TiffPyramid

    if vendor in {None, "generic-tiff", "aperio"}:
        tiff = TiffPyramid(path)
        if not tiff.is_old_jpeg and (vendor != "aperio" or tiff.is_full_jpeg):
            return tiff
        tiff.close()
        if tiff.is_old_jpeg:  # only libtiff, under Pillow, knows its many variants
            picture = open_plain(path, ["TIFF"])
            picture.mpp = tiff.mpp
            return picture
    try:
        return scanners.open_with_openslide(path)
    except scanners.OpenSlideError:
        return TiffPyramid(path)
