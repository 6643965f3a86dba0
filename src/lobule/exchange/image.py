"""The DICOM image that a result was read from, and places on it."""

import shlex
from pathlib import Path

import numpy as np
import pydicom
import shapely
from highdicom.spatial import ImageToReferenceTransformer
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import VLWholeSlideMicroscopyImageStorage

from lobule.cohorts import fingerprint
from lobule.diagnosis.result import Diagnosed
from lobule.errors import LobuleError
from lobule.geometry import Floats
from lobule.slides import slide_files

# Without these, no viewer could put a result on its slide.
REQUIRED = ("StudyInstanceUID", "FrameOfReferenceUID", "ImageOrientationSlide")
# These must be present but may be empty. Anonymisers often delete them instead.
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)


def read_image_header(result: Diagnosed) -> Dataset:
    """The header of the slide's full-resolution image.

    Raises LobuleError if the slide is gone, has changed, or is no DICOM whole-slide image.
    """
    path = Path(result.source.path)
    if not path.is_file():
        raise LobuleError(f"The slide is no longer at {path}. Diagnose it where it is now.")
    # Otherwise one patient's diagnosis could be filed under another's name.
    if fingerprint(path) != result.settings.get("fingerprint"):
        raise LobuleError(f"{path} has changed since it was diagnosed. Diagnose it again.")

    dicom_files = filter(is_dicom, slide_files(path))
    headers = (pydicom.dcmread(file, stop_before_pixels=True) for file in dicom_files)
    for header in headers:
        if _is_whole_slide(header, result.source.width, result.source.height):
            return _completed(header)
    raise LobuleError(
        "It is not a DICOM whole-slide image, so there is no study for its results to join. "
        f"Convert it with `wsidicomizer --input {shlex.quote(str(path))} --output FOLDER` "
        "(pip install wsidicomizer), and diagnose that folder."
    )


def _is_whole_slide(header: Dataset, width: int, height: int) -> bool:
    size = header.get("TotalPixelMatrixColumns"), header.get("TotalPixelMatrixRows")
    return (
        header.get("SOPClassUID") == VLWholeSlideMicroscopyImageStorage
        and "VOLUME" in header.get("ImageType", ())
        and size == (width, height)
    )


def _completed(header: Dataset) -> Dataset:
    missing = [keyword for keyword in REQUIRED if not header.get(keyword)]
    if missing:
        raise LobuleError(
            f"The slide's DICOM header lacks {' and '.join(missing)}, so no viewer could place "
            "the results. Export or convert the slide again."
        )
    header.decode()  # the objects are written in UTF-8, whatever the slide's character set
    for keyword in MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    if not header.get("TotalPixelMatrixOriginSequence"):
        origin = Dataset()
        origin.XOffsetInSlideCoordinateSystem = origin.YOffsetInSlideCoordinateSystem = 0
        header.TotalPixelMatrixOriginSequence = [origin]
    return header


def on_the_glass(image: Dataset, pixels: ArrayLike) -> Floats:
    """(x, y, z) in the frame of reference's mm, for each (x, y) from the image's corner."""
    transform = ImageToReferenceTransformer.for_image(image, for_total_pixel_matrix=True)
    return transform(np.asarray(pixels, float))


def ring_on_the_glass(image: Dataset, polygon: shapely.Polygon) -> Floats:
    """A polygon's closed outer edge, clockwise on the glass as DICOM asks."""
    points = on_the_glass(image, polygon.exterior.coords)
    return points[::-1] if shapely.LinearRing(points).is_ccw else points
