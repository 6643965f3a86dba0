"""The outlines of the tissue that was left out, for the viewer and for QuPath."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from lobule.geometry import Mask
from lobule.outlines import Outline, write_geojson
from lobule.slides import Slide
from lobule.tissue import Tissue

UNREAD = "unread.geojson"


def write_unread(folder: Path, tissue: Tissue, slide: Slide) -> None:
    """Write one outline for each cause, such as `unread: ink`; no file if all was read."""
    scale = np.array([tissue.mpp / slide.mpp_x, tissue.mpp / slide.mpp_y])
    outlines = [
        Outline(f"unread: {cause}", shapely.MultiPolygon(_polygons(mask, scale)))
        for cause, mask in tissue.artefacts.items()
        if mask.any()
    ]
    if outlines:
        write_geojson(folder / UNREAD, outlines, slide.origin_px)


def _polygons(mask: Mask, scale: np.ndarray) -> list[shapely.Polygon]:
    # Contours run through the centres of pixels. Those of the pixels' corners keep the area.
    padded = np.pad(mask, 1)
    corners = padded[:-1, :-1] | padded[1:, :-1] | padded[:-1, 1:] | padded[1:, 1:]
    contours, tree = cv2.findContours(
        corners.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    rings = [contour[:, 0] * scale for contour in contours]
    parents = tree[0, :, 3].tolist()
    holes: dict[int, list[np.ndarray]] = {n: [] for n, parent in enumerate(parents) if parent < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            holes[parent].append(ring)
    return [shapely.Polygon(rings[shell], inside) for shell, inside in holes.items()]
