"""What a TIFF says about its images: their scale, and which are not the slide."""

import re

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from lobule.slides.scale import mpp_pair, positive_number

_MICRONS = {"nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "micron": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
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
_PREVIEW = r"(label|macro|thumbnail|overview|preview|probability|map)([ _]image)?"


def is_preview(series: TiffPageSeries) -> bool:
    """A label, a photograph of the whole slide, or a thumbnail."""
    key = series.keyframe
    if re.search(rf"(^|- |#){_PREVIEW}$", series.name, re.IGNORECASE):
        return True
    if re.search(rf"^{_PREVIEW}( \d+x\d+)?\s*$", _description(key)[:300], re.I | re.MULTILINE):
        return True
    return key.is_mask


def stated_scale(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    """A scanner's own statement comes before the resolution tags, which may hold a default."""
    first = tiff.pages.first
    text = _description(first)
    if tiff.is_ome and (scale := _ome_scale(text, series)):
        return scale
    if found := _APERIO.search(text):
        return mpp_pair(found[1], found[1])
    if (found := _PHILIPS.search(text)) and (mm := mpp_pair(found[2], found[1])):
        return mm[0] * 1000, mm[1] * 1000
    for page in (series.keyframe, first):
        if found := _VENTANA.search(str(page.tags.valueof("XMP", ""))):
            return mpp_pair(found[1], found[1])
    return _tag_scale(tiff, series.keyframe)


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
            unit = _MICRONS.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            lengths.append(length * unit if length and unit else None)
        return mpp_pair(*lengths)
    return None


def _tag_scale(tiff: TiffFile, page: TiffPage) -> tuple[float, float] | None:
    if "XResolution" not in page.tags:
        return None
    unit = _TAG_MICRONS.get(page.resolutionunit)
    if tiff.is_imagej and unit is None:
        unit = _MICRONS.get((tiff.imagej_metadata or {}).get("unit", "").replace("\\u00B5", "µ"))
    per_unit = mpp_pair(*page.resolution)
    return (unit / per_unit[0], unit / per_unit[1]) if unit and per_unit else None
