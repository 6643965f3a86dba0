"""DICOM files: which are slides, which belong together, and single camera fields."""

import re
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from lobule.errors import SlideError
from lobule.slides.colours import to_eight_bits, white_level
from lobule.slides.plain import PlainImage, check_plain_size
from lobule.slides.scale import mpp_pair

_SERIES_UID = 0x0020000E
_WHOLE_SLIDE = "1.2.840.10008.5.1.4.1.1.77.1.6"
# Segmentations, annotations, reports, presentation states, key objects and documents.
_NOT_PICTURES = frozenset({"SEG", "ANN", "SR", "PR", "KO", "DOC"})
TO_DECODABLE = "export it again as baseline JPEG or JPEG 2000, or convert it with `gdcmconv --raw`"


class Header(NamedTuple):
    series: str | None  # only the files of a whole slide share one picture
    is_picture: bool


def dicom_header(path: Path) -> Header | None:
    """None for another kind of file. DICOM often has no extension, or a name of numbers."""
    if not re.fullmatch(r"|\.dcm|\.dicom|\.\d+", path.suffix.lower()):
        return None
    try:
        stat = path.stat()
        return _read_header(path, stat.st_mtime_ns, stat.st_size) if path.is_file() else None
    except OSError:
        return None


@lru_cache(maxsize=2**16)
def _read_header(path: Path, *_version: int) -> Header | None:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if not is_dicom(file.read(132)):
            return None
        from pydicom.filereader import read_partial

        file.seek(0)
        try:
            header = read_partial(file, stop_when=lambda tag, *_: tag > _SERIES_UID)
            series = str(header.SeriesInstanceUID) if header.SOPClassUID == _WHOLE_SLIDE else None
            return Header(series, header.get("Modality") not in _NOT_PICTURES)
        except Exception:  # noqa: BLE001 - a broken file stands alone, and fails when it is opened
            return Header(None, path.name != "DICOMDIR")


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def open_field(path: Path) -> PlainImage:
    """A DICOM picture that is not a whole slide. Raises SlideError."""
    import pydicom
    from pydicom.pixels.processing import apply_color_lut
    from pydicom.pixels.utils import pixel_array

    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        if header.get("Modality") in _NOT_PICTURES:
            raise SlideError("This DICOM object is not a picture of tissue; give the slide itself.")
        if header.get("SOPClassUID") == _WHOLE_SLIDE or "Rows" not in header:
            raise SlideError("The DICOM file is truncated, or holds no image; copy it again.")
        check_plain_size(header.Columns, header.Rows)
        try:
            samples = pixel_array(path, index=0)
        except (RuntimeError, NotImplementedError) as error:
            syntax = header.file_meta.TransferSyntaxUID.name
            raise SlideError(
                f"The DICOM file's pixels ({syntax}) are truncated or cannot be decoded; "
                f"{TO_DECODABLE}."
            ) from error
        if header.PhotometricInterpretation == "PALETTE COLOR":
            samples = apply_color_lut(samples, header)
    pixels = to_eight_bits(samples, white_level(samples.max()))
    field = PlainImage(Image.fromarray(pixels), int(header.get("NumberOfFrames") or 1))
    field.details = {"reader": "pydicom", "format": "dicom"}
    spacing = header.get("PixelSpacing") or []  # in mm, between rows and then between columns
    if len(spacing) == 2:
        field.mpp = mpp_pair(1000 * spacing[1], 1000 * spacing[0])
    return field
