"""The pictures of a flagged case: its gravest slide's heatmap, and the places that speak most."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lobule.audits.summaries import Summary
from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.report import read_heatmap, result_folder
from lobule.report.evidence import choose_patches
from lobule.report.views import jpeg
from lobule.slides import open_slide

_SIDE_PX, _FIELD_UM, _FIELDS = 480, 400, 2


class Picture(NamedTuple):
    jpeg: bytes
    caption: str


def pictures_of(slide: Summary, out: Path) -> list[Picture]:
    """As many as can be had: a slide that has moved, or a damaged file, costs only its own."""
    folder, pictures = result_folder(out, slide.id), []
    with suppress(OSError, cv2.error):
        pictures.append(_overview(folder))
    with suppress(LobuleError):
        pictures += _fields(slide, folder)
    return pictures


def _overview(folder: Path) -> Picture:
    stored = cv2.imdecode(np.fromfile(folder / "heatmap.png", np.uint8), cv2.IMREAD_COLOR)
    pixels = cv2.cvtColor(np.asarray(stored), cv2.COLOR_BGR2RGB)
    scale = min(1, _SIDE_PX / max(pixels.shape))
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return Picture(jpeg(np.asarray(small, np.uint8)), "Heatmap")


def _fields(summary: Summary, folder: Path) -> list[Picture]:
    if not (summary.path and summary.diagnosis):
        return []
    if fingerprint_if_readable(Path(summary.path)) != summary.fingerprint:
        return []
    heatmap, pictures = read_heatmap(folder), []
    with open_slide(summary.path, summary.mpp) as slide:
        bounds = slide.bounds
        width, height = min(_FIELD_UM, bounds.width), min(_FIELD_UM, bounds.height)
        for row, column, _ in choose_patches(heatmap, summary.diagnosis, ())[:_FIELDS]:
            patch = heatmap.box(row, column)
            x = min(max(patch.x + (patch.width - width) / 2, 0), bounds.width - width)
            y = min(max(patch.y + (patch.height - height) / 2, 0), bounds.height - height)
            pixels = slide.read(Box(x, y, width, height), _FIELD_UM / _SIDE_PX)
            place = f"{(x + width / 2) / 1000:.1f}, {(y + height / 2) / 1000:.1f} mm"
            pictures.append(Picture(jpeg(pixels), f"{width:.0f} µm wide, at {place}"))
    return pictures
