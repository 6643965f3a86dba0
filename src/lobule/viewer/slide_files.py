"""The slides behind the results: where each is now, and the few that are open."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.errors import LobuleError
from lobule.geometry import Box, Pixels
from lobule.report import read_result
from lobule.reviews import Reviews
from lobule.slides import find_slides, open_slide
from lobule.viewer.reports import ReportFiles
from lobule.viewer.results import Entry, Results
from lobule.viewer.tiles import DeepZoom, jpeg, shrink

_OPEN_SLIDES = 6
_THUMBNAIL_PX = 192


class Opened(NamedTuple):
    """What can be shown of a slide, and why that is not all of it."""

    zoom: DeepZoom | None
    moved: str = ""  # where it was
    failure: str = ""


class SlideFiles:
    """Only a file with the fingerprint in the result is ever opened."""

    def __init__(self, results: Results, reports: ReportFiles, reviews: Reviews) -> None:
        self._results, self._reports, self._reviews = results, reports, reviews
        # A slide that leaves the cache closes when the last tile being read from it is done.
        self._cached_open = lru_cache(_OPEN_SLIDES)(self._open)
        self._found: dict[Entry, Path | None] = {}
        self.thumbnail = lru_cache(2048)(self._thumbnail)

    def place(self, entry: Entry) -> Path | None:
        """The slide's file, or None if it is at none of the places that are known."""
        places = [*self._recorded(entry), self._reviews.places().get(entry.summary.fingerprint)]
        return next((path for path in places if path and _holds(path, entry)), None)

    def open(self, entry: Entry, look_again: bool = False) -> Opened:
        if look_again or entry not in self._found:
            self._found[entry] = self.place(entry)
        path = self._found[entry]
        if look_again and path and self._cached_open(entry, path).failure:
            self._cached_open.cache_clear()  # the fault may have passed: a drive was offline
        return self._cached_open(entry, path)

    def locate(self, entry: Entry, given: str) -> int:
        """Note where a slide has gone. Returns how many other lost slides a folder seems to hold.

        Those are matched by name, and checked when they are opened.
        """
        path = Path(given.strip().strip("\"'")).expanduser().absolute()
        if not path.exists():
            raise LobuleError(f"There is nothing at {path}, on the computer that runs Lobule.")
        by_name = defaultdict(list)
        for file in find_slides(path) if path.is_dir() else []:
            by_name[file.name].append(file)

        def namesakes(lost: Entry) -> list[Path]:
            return [
                file for name in {p.name for p in self._recorded(lost)} for file in by_name[name]
            ]

        found = next((file for file in [path, *namesakes(entry)] if _holds(file, entry)), None)
        if found is None:
            raise LobuleError(
                "That folder does not hold this slide. If it was renamed, give the file itself."
                if path.is_dir()
                else "That file is not the slide that was diagnosed: its content differs."
            )
        places, known = {}, self._reviews.places()
        for other in self._results.entries.values():
            tried = [*self._recorded(other), known.get(other.summary.fingerprint)]
            if other.summary.fingerprint and not any(place and place.exists() for place in tried):
                files = namesakes(other)
                for file in files:
                    if len(files) == 1 or _holds(file, other):
                        places[other.summary.fingerprint] = file
        places[entry.summary.fingerprint] = found
        self._reviews.add_places(places)
        return len(places) - 1

    def _recorded(self, entry: Entry) -> list[Path]:
        row = self._reports.now().rows.get(entry.id)
        return [Path(path) for path in (entry.summary.path, row and row.slide) if path]

    def _open(self, entry: Entry, path: Path | None) -> Opened:
        if entry.summary.status == "damaged":
            return Opened(None, failure="Its result is damaged.")
        if not entry.summary.fingerprint:
            return Opened(None, failure="Its file could not be read when it was diagnosed.")
        overview = _overview(entry)
        try:
            if path:
                slide = open_slide(path, entry.summary.mpp)
                return Opened(DeepZoom(slide.bounds, slide, overview))
            lack = Opened(None, moved=str(next(iter(self._recorded(entry)), "its old place")))
        except LobuleError as error:
            lack = Opened(None, failure=str(error))
        source = read_result(entry.folder).source
        if overview is None or source is None:
            return lack
        bounds = Box(0, 0, source.width * source.mpp_x, source.height * source.mpp_y)
        return lack._replace(zoom=DeepZoom(bounds, None, overview))

    def _thumbnail(self, entry: Entry) -> bytes:
        pixels = _overview(entry)
        if pixels is None:  # a refused slide has none saved, and must not stand out when blind
            zoom = self.open(entry).zoom
            if zoom is None:
                raise LobuleError("The slide has no picture.")
            pixels = zoom.tile(min(8, zoom.finest_level), 0, 0)
        height, width = pixels.shape[:2]
        scale = _THUMBNAIL_PX / max(width, height)
        return jpeg(shrink(pixels, max(1, round(width * scale)), max(1, round(height * scale))))


def _holds(path: Path, entry: Entry) -> bool:
    return fingerprint_if_readable(path) == entry.summary.fingerprint


def _overview(entry: Entry) -> Pixels | None:
    try:
        bgr = cv2.imdecode(np.fromfile(entry.file("thumbnail.jpg"), np.uint8), cv2.IMREAD_COLOR)
    except (LobuleError, OSError, cv2.error):
        return None
    return None if bgr is None else np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
