import json

import pytest
import shapely
from defusedxml.ElementTree import parse
from hypothesis import given
from hypothesis import strategies as st

from lobule.outlines import Outline, areas_by_label, read_outlines, write_asap, write_geojson

NEAR_ROUNDING = st.integers(0, 200).map(lambda thousandths: thousandths / 1000)
RING = shapely.box(0, 0, 100, 100).difference(shapely.box(20, 20, 80, 80))
NESTED = [
    Outline("invasive", RING | shapely.box(40, 40, 60, 60).difference(shapely.box(45, 45, 50, 50))),
    Outline("dcis", shapely.box(20, 20, 80, 40)),
    Outline("benign", shapely.box(200, 0, 210.25, 10)),
]


@pytest.mark.parametrize("write", [write_asap, write_geojson])
def test_holes_and_islands_come_back(tmp_path, write):
    write(tmp_path / "file", NESTED)
    back = areas_by_label(read_outlines(tmp_path / "file"))
    assert all(back[outline.label].equals(outline.shape) for outline in NESTED)


@pytest.mark.parametrize("write", [write_asap, write_geojson])
def test_no_outlines_is_a_valid_file(tmp_path, write):
    write(tmp_path / "file", [])
    assert read_outlines(tmp_path / "file") == []


def test_qupath_gets_classes_colours_and_its_own_origin(tmp_path):
    write_geojson(tmp_path / "file", [Outline("dcis", shapely.box(300, 200, 310, 220))], (300, 200))
    (feature,) = json.loads((tmp_path / "file").read_bytes())["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds == (0, 0, 10, 20)
    assert feature["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "dcis", "color": [255, 255, 0]},
    }


def test_a_label_stays_text_in_xml(tmp_path):
    write_asap(tmp_path / "file", [Outline('<a b="&">\0', shapely.box(0, 0, 1, 1))])
    assert parse(tmp_path / "file").find("*/Annotation").get("PartOfGroup") == '<a b="&">'


@given(st.lists(st.tuples(NEAR_ROUNDING, NEAR_ROUNDING), min_size=3, max_size=12))
def test_what_is_written_is_valid_after_rounding(tmp_path_factory, points):
    folder, outlines = tmp_path_factory.getbasetemp(), [Outline("dcis", shapely.Polygon(points))]
    write_geojson(folder / "rounded.json", outlines, (0.333, 7))
    write_asap(folder / "rounded.xml", outlines)
    for feature in json.loads((folder / "rounded.json").read_bytes())["features"]:
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.is_valid
        assert shape.area > 0
    for ring in parse(folder / "rounded.xml").iter("Coordinates"):
        assert shapely.Polygon([(float(p.get("X")), float(p.get("Y"))) for p in ring]).is_valid
