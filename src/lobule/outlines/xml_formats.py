"""The XML of ASAP, ImageScope and HALO."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from lobule.outlines.outline import MAX_NESTING, Drawing, OutlineError, Points, as_points

_PointLists = dict[Element, Points]

_ASAP_MARKS = ("dot", "pointset", "measurement")
# ImageScope numbers its kinds of region, and HALO names them.
_POLYGONS, _RECTANGLES, _ELLIPSES = ("", "0", "polygon"), ("1", "rectangle"), ("2", "ellipse")
_MARKS = ("3", "4", "5", "arrow", "ruler", "counter", "pin")
_DEFAULT_NAME = re.compile(r"(Annotation|Layer) \d+|None|Description|")


def read_xml(content: bytes) -> list[Drawing]:
    root, points = _parse(content)
    if root.tag == "ASAP_Annotations":
        return list(_asap(root, points))
    if root.tag == "Annotations":
        return list(_layers(root, points))
    raise OutlineError(
        f"its first element, <{root.tag[:40]}>, is not ASAP's, ImageScope's or HALO's. "
        "Export the outlines from one of those, or as GeoJSON"
    )


def _parse(content: bytes) -> tuple[Element, _PointLists]:
    """Each list of points becomes an array as soon as it ends, which keeps the tree small."""
    points: _PointLists = {}
    depth = 0
    try:
        for event, element in iterparse(io.BytesIO(content), events=("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise OutlineError(f"its elements are nested more than {MAX_NESTING} deep")
            if event == "end" and element.tag in ("Coordinates", "Vertices"):
                points[element] = _points_in(element)
                element.clear()
    except DefusedXmlException:
        raise OutlineError("it declares XML entities, which no annotation tool does") from None
    except (ParseError, LookupError, ValueError) as error:
        raise OutlineError(
            f"it is not well-formed XML ({error}). Export it again, or save it as UTF-8"
        ) from None
    return element, points


def _points_in(element: Element) -> Points:
    # Both tools write decimals the way the computer's language does.
    points = as_points([[p.get(axis, "").replace(",", ".") for axis in "XY"] for p in element])
    order = [point.get("Order", "") for point in element]
    if all(map(str.isdecimal, order)) and len(set(order)) == len(order):
        return points[np.argsort(np.array(order, float))]
    return points


def _points_of(parent: Element, tag: str, points: _PointLists) -> Points:
    element = parent.find(tag)
    return as_points([]) if element is None else points[element]


def _given(*names: str | None) -> tuple[str, ...]:
    stripped = [(name or "").strip() for name in names]
    return tuple(name for name in stripped if not _DEFAULT_NAME.fullmatch(name))


def _edge(points: Points, rectangle: bool) -> Points:
    if rectangle and len(points) == 2:
        return np.column_stack([points[[0, 1, 1, 0], 0], points[[0, 0, 1, 1], 1]])
    return points


def _asap(root: Element, points: _PointLists) -> Iterator[Drawing]:
    parents = {group.get("Name"): group.get("PartOfGroup") for group in root.iter("Group")}
    for annotation in root.iterfind("Annotations/Annotation"):
        kind = annotation.get("Type", "").strip().casefold()
        groups = [annotation.get("PartOfGroup")]
        while parents.get(groups[-1]) not in (None, *groups):
            if len(groups) > MAX_NESTING:
                raise OutlineError(f"its groups are nested more than {MAX_NESTING} deep")
            groups.append(parents[groups[-1]])
        # A spline is taken as the polygon through its points.
        edge = _edge(_points_of(annotation, "Coordinates", points), kind == "rectangle")
        yield Drawing(
            _given(*groups, annotation.get("Name")), [] if kind in _ASAP_MARKS else [edge]
        )


def _attributes(element: Element) -> list[str | None]:
    attributes = element.findall("Attributes/Attribute")[:MAX_NESTING]
    return [attribute.get("Value") or attribute.get("Name") for attribute in attributes]


def _ellipse(corners: Points) -> Points:
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(corners.mean(axis=0) + circle * np.ptp(corners, axis=0) / 2)


def _layers(root: Element, points: _PointLists) -> Iterator[Drawing]:
    for number, layer in enumerate(root.iterfind("Annotation")):
        layer_names = _given(layer.get("Name"), *_attributes(layer))
        for region in layer.iterfind("Regions/Region"):
            rings = _rings(region, _points_of(region, "Vertices", points))
            names = _given(region.get("Text"), *_attributes(region)) + layer_names
            yield Drawing(names, rings, number, negative=_is_set(region, "NegativeROA"))


def _is_set(region: Element, flag: str) -> bool:
    return region.get(flag, "").strip().casefold() in ("1", "true")


def _rings(region: Element, vertices: Points) -> list[Points]:
    kind = region.get("Type", "").strip().casefold()
    is_open = _is_set(region, "HasEndcaps") and not np.array_equal(vertices[:1], vertices[-1:])
    if kind in _MARKS or (kind in _POLYGONS and is_open):
        return []
    if kind not in _POLYGONS + _RECTANGLES + _ELLIPSES:
        raise OutlineError(
            f"a region is of the unknown type {kind[:40]!r}. Draw it as a polygon, or remove it"
        )
    if kind in _ELLIPSES and len(vertices) == 2:
        return [_ellipse(vertices)]
    return [_edge(vertices, kind in _RECTANGLES)]
