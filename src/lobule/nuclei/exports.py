"""The files of one slide's nuclei. All of them number the nuclei alike, from 1."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely

from lobule.geometry import Box
from lobule.nuclei.features import MEASURES
from lobule.nuclei.finding import Nuclei
from lobule.nuclei.network import MPP
from lobule.nuclei.pictures import COUNTED, LEFT_OUT, draw_nuclei, label_mask
from lobule.slides import Slide

OUTLINES, TABLE, OVERLAY, MASK = "nuclei.geojson", "nuclei.csv", "overlay.png", "nuclei.tiff"
LARGEST_MASK = 200_000_000  # pixels; no plain image that Lobule opens is larger
_OVERLAY_SIDE = 4000
_SHOWN_IN_QUPATH = {"Area µm^2": "Area", "Feret µm": "Feret", "Circularity": "Circ."}


def write_nuclei(folder: Path, slide: Slide, box: Box, nuclei: Nuclei) -> None:
    """`box` is the part of the slide that the overlay shows."""
    write_detections(folder / OUTLINES, nuclei, slide.origin_px)
    _write_table(folder / TABLE, nuclei)
    mpp = max(min(slide.mpp_x, MPP), max(box.width, box.height) / _OVERLAY_SIDE)
    picture = cv2.cvtColor(draw_nuclei(slide, box, mpp, nuclei), cv2.COLOR_RGB2BGR)
    (folder / OVERLAY).write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    if slide.width * slide.height <= LARGEST_MASK:
        import tifffile

        mask = label_mask(nuclei, slide.width, slide.height)
        tifffile.imwrite(folder / MASK, mask, compression="zlib")


def write_detections(path: Path, nuclei: Nuclei, origin_px: tuple[float, float]) -> None:
    """GeoJSON of QuPath's detections; as annotations, so many objects would make it crawl."""
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, feature in enumerate(_detections(nuclei, origin_px)):
            file.write(f"{',' if number else ''}\n{feature}")
        file.write("\n]}\n")


def _detections(nuclei: Nuclei, origin_px: tuple[float, float]) -> Iterator[str]:
    outlines = shapely.transform(nuclei.outlines, lambda points: (points - origin_px).round(2))
    crossed = ~shapely.is_valid(outlines)  # QuPath rejects a whole file for one such ring
    outlines[crossed] = shapely.convex_hull(outlines[crossed])
    shown = nuclei.measures[:, [MEASURES.index(name) for name in _SHOWN_IN_QUPATH.values()]]
    rows = zip(
        shapely.to_geojson(shapely.orient_polygons(outlines)),
        shown.astype(float).round(3).tolist(),
        nuclei.left_out,
        strict=True,
    )
    for number, (geometry, values, left_out) in enumerate(rows, 1):
        name, colour = ("nucleus, left out", LEFT_OUT) if left_out else ("nucleus", COUNTED)
        properties = {
            "objectType": "detection",
            "classification": {"name": name, "color": colour},
            "measurements": {"Nucleus": number} | dict(zip(_SHOWN_IN_QUPATH, values, strict=True)),
        }
        yield f'{{"type":"Feature","geometry":{geometry},"properties":{json.dumps(properties)}}}'


def _write_table(path: Path, nuclei: Nuclei) -> None:
    """Formatted a row at a time, since a field has a million cells, none of them a user's text."""
    row = ",".join(["%d", "%.2f", "%.2f", "%s", "%.3f", *["%.6g"] * len(MEASURES)]) + "\n"
    columns = (nuclei.centres, nuclei.left_out, nuclei.epithelial, nuclei.measures)
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["nucleus", "x", "y", "left_out", "p_epithelial", *MEASURES]) + "\n")
        for number, (centre, left_out, share, measures) in enumerate(zip(*columns, strict=True), 1):
            cells = (number, *centre, left_out, share, *np.asarray(measures).tolist())
            file.write((row % cells).replace(",nan", ","))
