"""Outlines as QuPath and ASAP open them."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable, Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import shapely
from pydantic_core import to_json
from shapely.geometry import mapping

from lobule.labels import COLOURS
from lobule.outlines.outline import Area, Outline, only_area, polygons_of
from lobule.store.files import replacing_file

_DECIMALS = 2
_OTHER_COLOUR = (0, 160, 0)
_EXCLUSION_COLOUR = "#000000"


def _rounded(shape: Area, origin_px: tuple[float, float] = (0, 0)) -> Area:
    """Valid as written: rounding point by point can make a ring cross itself."""
    moved = shapely.transform(shape, lambda points: points - origin_px)
    valid = shapely.make_valid(moved, method="structure", keep_collapsed=False)
    return only_area(shapely.set_precision(valid, 10**-_DECIMALS))


def write_geojson(
    path: str | Path,
    outlines: Iterable[Outline],
    origin_px: tuple[float, float] = (0, 0),
    properties: Iterable[Mapping[str, Any]] | None = None,
) -> None:
    """Write annotations for QuPath, which counts pixels from the slide's `origin_px`.

    `properties` adds to each outline's, such as its `name` and `measurements`. Raises OSError.
    """
    annotations = []
    for outline, more in zip(outlines, properties or repeat({}), strict=False):
        shape = _rounded(outline.shape, origin_px)
        if not shape.is_empty:
            geometry = mapping(shapely.orient_polygons(shape))
            annotations.append(qupath_object("annotation", outline.label, geometry, **more))
    write_qupath_objects(path, annotations)


def qupath_object(
    kind: str, label: str, geometry: Mapping[str, Any], **properties: Any
) -> dict[str, Any]:
    """A GeoJSON feature, coloured by its label."""
    classification = {"name": label, "color": COLOURS.get(label, _OTHER_COLOUR)}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"objectType": kind, "classification": classification, **properties},
    }


def write_qupath_objects(path: str | Path, objects: Iterable[Mapping[str, Any]]) -> None:
    """One at a time, since a slide can have very many."""
    with replacing_file(Path(path)) as partial, partial.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        separator = "\n"
        for feature in objects:
            file.write(separator + to_json(feature).decode())
            separator = ",\n"
        file.write("\n]}\n")


def write_asap(path: str | Path, outlines: Iterable[Outline]) -> None:
    """Write annotations for ASAP, whose holes go in a subgroup of exclusions. Raises OSError."""
    root = ET.Element("ASAP_Annotations")
    annotations = ET.SubElement(root, "Annotations")
    groups: dict[str, tuple[str, str]] = {}
    for outline in outlines:
        label = "".join(filter(str.isprintable, outline.label))
        colour = "#{:02X}{:02X}{:02X}".format(*COLOURS.get(label, _OTHER_COLOUR))
        for polygon in polygons_of(_rounded(outline.shape)):
            groups[label] = ("None", colour)
            _add_ring(annotations, polygon.exterior, label, colour)
            for hole in polygon.interiors:
                groups[f"{label} exclusion"] = (label, _EXCLUSION_COLOUR)
                _add_ring(annotations, hole, f"{label} exclusion", _EXCLUSION_COLOUR)
    listed = ET.SubElement(root, "AnnotationGroups")
    for name, (parent, colour) in groups.items():
        group = ET.SubElement(listed, "Group", Name=name, PartOfGroup=parent, Color=colour)
        ET.SubElement(group, "Attributes")
    ET.indent(root)
    with replacing_file(Path(path)) as partial:
        ET.ElementTree(root).write(partial, xml_declaration=True, encoding="utf-8")


def _add_ring(annotations: ET.Element, ring: shapely.LinearRing, group: str, colour: str) -> None:
    name = f"Annotation {len(annotations)}"
    annotation = ET.SubElement(
        annotations, "Annotation", Name=name, Type="Polygon", PartOfGroup=group, Color=colour
    )
    coordinates = ET.SubElement(annotation, "Coordinates")
    for order, (x, y) in enumerate(ring.coords[:-1]):
        ET.SubElement(coordinates, "Coordinate", Order=str(order), X=str(x), Y=str(y))
