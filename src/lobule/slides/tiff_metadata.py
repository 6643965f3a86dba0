"""What a TIFF says about its images: their scale, and which are not the slide."""

import re

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from lobule.slides.scale import mpp_pair, positive_number

_MICRONS = {
    r"nm|nanomet(er|re)s?": 1e-3,
    r"(μ|u|\\u00b5|\\u03bc|âμ|\ufffd)m|μ|microns?|micromet(er|re)s?": 1,
    r"mm|millimet(er|re)s?": 1e3,
    r"cm|centimet(er|re)s?": 1e4,
    r"m|met(er|re)s?": 1e6,
}
_TAG_MICRONS: dict[int, float] = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1,
}
_NUMBER = r"(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"
_APERIO = re.compile(rf"\|\s*MPP\s*=\s*{_NUMBER}")
_VENTANA = re.compile(rf"ScanRes=.{_NUMBER}")
_PHILIPS = re.compile(rf"DICOM_PIXEL_SPACING[^>]{{0,200}}>\D{{0,20}}{_NUMBER}\D{{1,20}}{_NUMBER}")
_OVERLAP = re.compile(r"Overlap[XY]=.-?0*[1-9]|OverlapsXY=[ 0]*[1-9]")
_PHOTOGRAPH_NM = 8000  # a pixel of a scan is far smaller
_PREVIEW = r"(label|macro|thumbnail|overview|preview|probability|map)([ _]image)?([ _]?\d+)?"


def is_preview(series: TiffPageSeries) -> bool:
    """A label, a photograph of the whole slide, or a thumbnail."""
    key = series.keyframe
    if re.search(rf"(^|- |#){_PREVIEW}$", series.name, re.IGNORECASE):
        return True
    if re.search(rf"^{_PREVIEW}( \d+x\d+)?\s*$", _description(key)[:300], re.I | re.MULTILINE):
        return True
    return key.is_mask


def described_scale(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    """A scanner's own statement, as against the resolution tags, which may hold a default."""
    first = tiff.pages.first
    text = _description(first)
    if tiff.is_ome and (scale := _ome_scale(text, series)):
        return scale
    # vips keeps an old header among its own XML, whatever it did to the pixels.
    if not text.startswith("<") and (found := _APERIO.search(text)):
        return mpp_pair(found[1], found[1])
    if (found := _PHILIPS.search(text)) and (mm := mpp_pair(found[2], found[1])):
        return mm[0] * 1000, mm[1] * 1000
    for page in (series.keyframe, first):
        if found := _VENTANA.search(str(page.tags.valueof("XMP", ""))):
            return mpp_pair(found[1], found[1])
    return None


def has_overlapping_tiles(tiff: TiffFile) -> bool:
    """Ventana and Trestle store the camera's frames, which only OpenSlide can stitch."""
    for page in tiff.pages[:8]:
        if isinstance(page, TiffPage):
            text = _description(page) + str(page.tags.valueof("XMP", ""))
            if _OVERLAP.search(text):
                return True
    return False


def leica_photographs(tiff: TiffFile) -> set[int]:
    """The pages of a Leica file that show the label or the whole glass, known by their scale."""
    pages: set[int] = set()
    if tiff.is_scn:
        for image in ElementTree.fromstring(tiff.scn_metadata).iterfind(".//{*}image"):
            view, pixels = image.find("{*}view"), image.find("{*}pixels")
            if view is None or pixels is None:
                continue
            if float(view.get("sizeX", 0)) > _PHOTOGRAPH_NM * float(pixels.get("sizeX", 0)):
                pages |= {int(level.get("ifd", -1)) for level in pixels}
    return pages


def _microns(unit: object) -> float | None:
    name = str(unit).strip().casefold()  # which also makes one letter of the two mus
    return next((size for names, size in _MICRONS.items() if re.fullmatch(names, name)), None)


def _description(page: TiffPage) -> str:
    """tifffile leaves as bytes what is in no encoding that it knows; the numbers are ASCII."""
    value = page.tags.valueof("ImageDescription", "")
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _ome_scale(xml: str, series: TiffPageSeries) -> tuple[float, float] | None:
    size = (str(series.keyframe.imagewidth), str(series.keyframe.imagelength))
    try:
        images = ElementTree.fromstring(xml).iterfind("{*}Image")
    except ElementTree.ParseError:
        return None
    for image in images:
        pixels = image.find("{*}Pixels")
        if pixels is None or (pixels.get("SizeX"), pixels.get("SizeY")) != size:
            continue
        if series.name and image.get("Name", series.name) != series.name:
            continue
        lengths = []
        for axis in "XY":
            length = positive_number(pixels.get(f"PhysicalSize{axis}"))
            unit = _microns(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            lengths.append(length * unit if length and unit else None)
        return mpp_pair(*lengths)
    return None


def tag_scale(tiff: TiffFile, page: TiffPage) -> tuple[float, float] | None:
    if "XResolution" not in page.tags:
        return None
    unit = _TAG_MICRONS.get(page.resolutionunit)
    if tiff.is_imagej and unit is None:
        unit = _microns((tiff.imagej_metadata or {}).get("unit"))
    per_unit = mpp_pair(*page.resolution)
    return (unit / per_unit[0], unit / per_unit[1]) if unit and per_unit else None
