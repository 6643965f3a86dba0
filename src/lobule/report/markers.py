"""Numbers and letters that stand in a picture's margin, so that they hide none of the tissue."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import shapely

from lobule.geometry import Box
from lobule.outlines.outline import Area, polygons_of

Edge = Literal["top", "bottom", "left", "right"]
Point = tuple[float, float]  # in percent of the picture's width and height

GAP = 7  # between markers, in percent of the picture's long side
CLEARANCE = 1 / 250  # between a lesion and the line around it, as a share of the long side


class Marker(NamedTuple):
    label: str
    edge: Edge
    at: Point  # on that edge
    to: Point  # where its line meets the outline
    outline: str  # as an SVG path


def place_markers(shapes: Mapping[str, Area], frame: Box) -> list[Marker]:
    """A marker for each labelled shape in microns, on the nearer of the frame's long edges."""
    outlines = {label: _around(shape, frame) for label, shape in shapes.items()}
    along, across = (0, 1) if frame.width >= frame.height else (1, 0)
    edges: tuple[Edge, Edge] = ("top", "bottom") if along == 0 else ("left", "right")
    centres = {label: outline.centroid.coords[0] for label, outline in outlines.items()}
    markers = []
    for edge, level in zip(edges, (0.0, 100.0), strict=True):
        labels = [label for label in centres if (centres[label][across] > 50) == (level == 100)]
        labels.sort(key=lambda label: centres[label][along])
        places = spread([centres[label][along] for label in labels])
        for label, place in zip(labels, places, strict=True):
            at = (place, level) if along == 0 else (level, place)
            to = shapely.shortest_line(outlines[label], shapely.Point(at)).coords[0]
            markers.append(Marker(label, edge, at, to, _svg_path(outlines[label])))
    return markers


def spread(places: Sequence[float]) -> list[float]:
    """Move ascending places from 0 to 100 just far enough to be GAP apart."""
    steps = GAP * np.arange(len(places))
    pushed_on = np.maximum.accumulate(np.maximum(np.asarray(places) - steps, GAP / 2))
    last_fits = 100 - GAP / 2 - GAP * (len(places) - 1)
    return list((np.minimum(pushed_on, last_fits) + steps).round(2).tolist())


def outline_path(shape: Area, frame: Box) -> str:
    """An SVG path that runs just outside a shape in microns, in percent of the frame."""
    return _svg_path(_around(shape, frame))


def _around(shape: Area, frame: Box) -> Area:
    wider = shape.buffer(CLEARANCE * max(frame.width, frame.height), join_style="mitre")
    corner, size = np.array(frame[:2]), np.array(frame[2:])
    return shapely.transform(wider, lambda points: (100 * (points - corner) / size).round(2))


def _svg_path(shape: Area) -> str:
    rings = (polygon.exterior.coords for polygon in polygons_of(shape))
    return "".join("M" + " ".join(f"{x:g},{y:g}" for x, y in ring) + "Z" for ring in rings)
