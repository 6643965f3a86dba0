"""GeoJSON as QuPath, the Digital Slide Archive and scripts write it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lobule.outlines.outline import MAX_NESTING, Drawing, OutlineError, Points, as_points

_MEMBERS = {"FeatureCollection": "features", "GeometryCollection": "geometries"}
_AREAS = ("Polygon", "MultiPolygon", "LineString", "MultiLineString")
_MARKS = ("Point", "MultiPoint")
_CONTAINERS = ("root", "tmacore")
_TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"


def read_geojson(content: bytes) -> list[Drawing]:
    try:
        document = json.loads(content)
    except RecursionError:
        raise OutlineError(_TOO_DEEP) from None
    except ValueError as error:
        raise OutlineError(
            f"it is not valid JSON ({error}). Export it again, or save it as UTF-8"
        ) from None
    return list(_drawings(document, (), 0))


def _drawings(node: Any, names: tuple[str, ...], depth: int) -> Iterator[Drawing]:
    if depth > MAX_NESTING:
        raise OutlineError(_TOO_DEEP)
    if isinstance(node, list):
        for member in node:
            yield from _drawings(member, names, depth + 1)
        return
    kind = node.get("type") if isinstance(node, dict) else None
    if not isinstance(kind, str):
        raise OutlineError("it is JSON, but not GeoJSON. Export the outlines as GeoJSON")
    names = _names(node) or names
    if kind in _MEMBERS:
        yield from _drawings(
            node.get(_MEMBERS[kind]), () if kind == "FeatureCollection" else names, depth + 1
        )
    elif kind == "Feature":
        if _is_computed(node):
            yield Drawing(("QuPath's detections and tiles",), [])
        elif node.get("geometry") is not None and _kind_of_object(node) not in _CONTAINERS:
            yield from _drawings(node["geometry"], names, depth + 1)
        for holder in (_properties(node), node):
            yield from _drawings(holder.get("childObjects") or [], (), depth + 1)
    elif kind in _AREAS:
        for rings in _polygons(kind, _listed(node.get("coordinates"))):
            yield Drawing(names, _rings(rings))
    elif kind in _MARKS:
        yield Drawing(names, [])
    else:
        raise OutlineError(f"GeoJSON has no type {kind[:40]!r}")


def _properties(node: dict[str, Any]) -> dict[str, Any]:
    properties = node.get("properties")
    return properties if isinstance(properties, dict) else {}


def _kind_of_object(feature: dict[str, Any]) -> str:
    """QuPath 0.2 has "PathTileObject" as the id, 0.3 has `object_type`, and later `objectType`."""
    properties = _properties(feature)
    if kind := properties.get("objectType") or properties.get("object_type"):
        return str(kind).replace("_", "").casefold()
    old = re.fullmatch(r"(?:Path)?(\w+)Object", str(feature.get("id")))
    return old[1].casefold() if old else "annotation"


def _is_computed(feature: dict[str, Any]) -> bool:
    return "nucleusGeometry" in feature or _kind_of_object(feature) in ("cell", "detection", "tile")


def _names(node: dict[str, Any]) -> tuple[str, ...]:
    names = []
    for holder in (_properties(node), node):
        for key in ("classification", "label", "name"):
            name = holder.get(key)
            if isinstance(name, dict):
                name = name.get("name") or name.get("value") or name.get("names")
            if isinstance(name, list):  # QuPath's derived classes, such as "Tumor: Positive"
                name = ": ".join(part for part in name if isinstance(part, str))
            if isinstance(name, str | int) and str(name).strip():
                names.append(str(name).strip())
    return tuple(names)


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise OutlineError("a geometry's coordinates are not lists of points")
    return value


def _rings(rings: Any) -> list[Points]:
    return [as_points([_listed(point)[:2] for point in _listed(ring)]) for ring in _listed(rings)]


def _polygons(kind: str, coordinates: list[Any]) -> list[Any]:
    if kind == "MultiLineString":
        return [_polygons("LineString", _listed(line))[0] for line in coordinates]
    if kind == "LineString":  # an area only if it ends where it began
        return [[coordinates]] if coordinates[:1] == coordinates[-1:] else [[]]
    return [coordinates] if kind == "Polygon" else coordinates
