import json
import math
from types import SimpleNamespace

import pytest
import shapely

from lobule.errors import LobuleError
from lobule.outlines import OutlineError, parse_label_options, read_outlines


def square(x, y, side):
    return [(x, y), (x + side, y), (x + side, y + side), (x, y + side)]


def asap(*annotations, groups=""):
    body = "".join(
        f'<Annotation Name="Annotation {n}" Type="{kind}" PartOfGroup="{group}"><Coordinates>'
        + "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(points))
        + "</Coordinates></Annotation>"
        for n, (group, kind, points) in enumerate(annotations)
    )
    return (
        f"<ASAP_Annotations><Annotations>{body}</Annotations>"
        f"<AnnotationGroups>{groups}</AnnotationGroups></ASAP_Annotations>"
    )


def region(points, attributes="", inside=""):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>' for x, y in points)
    return f"<Region {attributes}>{inside}<Vertices>{vertices}</Vertices></Region>"


def imagescope(*layers):
    body = "".join(
        f'<Annotation Name="{name}"><Regions>{"".join(regions)}</Regions></Annotation>'
        for name, *regions in layers
    )
    return f"<Annotations>{body}</Annotations>"


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def slide_of(width, height, origin_px=(0, 0)):
    return SimpleNamespace(width=width, height=height, origin_px=origin_px)


@pytest.fixture
def read(tmp_path):
    def read(content, slide=None, encoding="utf-8", **labels):
        path = tmp_path / "outlines"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        outlines = read_outlines(path, slide, labels)
        assert all(outline.shape.is_valid for outline in outlines)
        return [(outline.label, round(outline.shape.area, 2)) for outline in outlines]

    return read


def test_asap_areas_are_read_and_marks_are_not(read):
    content = asap(
        ("dcis", "Polygon", square(0, 0, 10)),
        ("benign", "Spline", square(20, 0, 20)),
        ("normal", "Rectangle", square(50, 0, 30)),
        ("normal", "Rectangle", [(100, 0), (105, 2)]),
        ("mitosis", "Dot", [(1, 1)]),
        ("None", "PointSet", square(0, 0, 5)),
        ("None", "Measurement", [(0, 0), (9, 9)]),
    )
    assert read(content) == [("dcis", 100), ("benign", 400), ("normal", 900), ("normal", 10)]


def test_comma_decimals(read):
    points = [("0,5", "0,5"), ("10,5", "0,5"), ("10,5", "3"), ("0,5", "3")]
    assert read(asap(("dcis", "Polygon", points))) == [("dcis", 25)]


def test_points_follow_their_order_attribute(read):
    content = asap(("dcis", "Polygon", [(0, 0), (10, 10), (10, 0), (0, 10)]))
    swapped = content.replace('"1"', '"x"').replace('"2"', '"1"').replace('"x"', '"2"')
    assert read(swapped) == [("dcis", 100)]


def test_group_none_takes_the_annotations_name_or_must_be_mapped(read):
    content = asap(("None", "Polygon", square(0, 0, 10)))
    assert read(content.replace("Annotation 0", "IDC")) == [("invasive", 100)]
    assert read(content, unnamed="dcis") == read(content, **{"None": "dcis"}) == [("dcis", 100)]
    with pytest.raises(OutlineError, match='--label "unnamed=LABEL"'):
        read(content)


def test_a_subgroup_takes_its_parents_label_even_in_a_loop(read):
    groups = '<Group Name="solid" PartOfGroup="DCIS"/><Group Name="DCIS" PartOfGroup="solid"/>'
    assert read(asap(("solid", "Polygon", square(0, 0, 10)), groups=groups)) == [("dcis", 100)]


def test_exclusions_are_holes_and_their_islands_stay(read):
    content = asap(
        ("invasive", "Polygon", square(0, 0, 100)),
        ("Exclusion", "Polygon", square(10, 10, 50)),
        ("dcis", "Polygon", square(20, 20, 10)),
    )
    assert read(content) == [("invasive", 7500), ("dcis", 100)]


def test_an_exclusion_over_a_whole_outline_removes_it(read):
    content = asap(("dcis", "Polygon", square(5, 5, 10)), ("_2", "Polygon", square(0, 0, 50)))
    assert read(content, _2="exclude") == []
    assert read(content, _2="skip") == [("dcis", 100)]


@pytest.mark.parametrize(
    "layer",
    [
        ("In situ carcinoma", region(square(0, 0, 10), 'Text="see me"')),
        ("", region(square(0, 0, 10), 'Text="Carcinoma in situ"')),
        ("Benign", region(square(0, 0, 10), 'Text="DCIS"')),
        ("", region(square(0, 0, 10), "", '<Attributes><Attribute Value="dcis"/></Attributes>')),
        ("", region(square(0, 0, 10), "", '<Attributes><Attribute Name="DCIS"/></Attributes>')),
    ],
)
def test_imagescope_label_wherever_it_is(read, layer):
    assert read(imagescope(layer)) == [("dcis", 100)]


def test_a_negative_region_is_a_hole_in_its_own_layer_only(read):
    hole = region(square(10, 10, 10), 'NegativeROA="1"')
    content = imagescope(
        ("IDC", region(square(0, 0, 100)), hole), ("DCIS", region(square(5, 5, 20)))
    )
    assert read(content) == [("invasive", 9900), ("dcis", 400)]


def test_imagescope_ellipse_and_ruler(read):
    ellipse, ruler = region([(0, 0), (200, 100)], 'Type="2"'), region(square(0, 0, 9), 'Type="4"')
    assert read(imagescope(("dcis", ellipse, ruler))) == [
        ("dcis", pytest.approx(math.pi * 5000, rel=0.001))
    ]


HOLED = polygon(square(0, 0, 10), square(2, 2, 2))


@pytest.mark.parametrize(
    "document",
    [
        feature(HOLED, classification={"name": "DCIS"}),
        feature(HOLED, classification={"names": ["DCIS"]}, name="benign"),
        feature(HOLED, classification="DCIS"),
        [feature(HOLED, name="dcis"), feature(None), feature({"type": "Point"}, name="?")],
        {"type": "FeatureCollection", "name": "benign", "features": [feature(HOLED, label="dcis")]},
        feature({"type": "GeometryCollection", "geometries": [HOLED]}, label={"value": "dcis"}),
        feature({"type": "MultiPolygon", "coordinates": [HOLED["coordinates"]]}, name="dcis"),
        [feature(HOLED, name="dcis"), feature(polygon(square(0, 0, 1)), objectType="cell")],
    ],
)
def test_geojson_shapes_of_document(read, document):
    assert read(document) == [("dcis", 96)]


def test_qupath_nests_its_objects(read, caplog):
    children = [
        feature(polygon(square(2, 2, 5)), objectType="annotation", name="Invasive"),
        feature(polygon(square(8, 8, 1)), objectType="detection", name="Invasive"),
        feature(polygon(square(0, 0, 2)), object_type="tile"),
        feature(polygon(square(0, 0, 2))) | {"id": "PathDetectionObject"},
    ]
    region = feature(polygon(square(0, 0, 10)), name="Normal", childObjects=children)
    core = feature(polygon(square(0, 0, 20)), objectType="tmaCore", childObjects=[region])
    assert read([core]) == [("normal", 100), ("invasive", 25)]
    assert '3 of "QuPath\'s detections and tiles"' in caplog.text


def test_halo(read, caplog):
    content = imagescope(
        (
            "Invasive",
            region([(0, 0), (100, 50)], 'Type="Rectangle" HasEndcaps="0" NegativeROA="0"'),
            region([(10, 10), (20, 20)], 'Type="Rectangle" NegativeROA="1"'),
            region([(200, 0), (300, 40)], 'Type="Ellipse"'),
            region(square(400, 0, 10), 'Type="Polygon" HasEndcaps="1"'),
            region([(0, 0), (9, 9)], 'Type="Ruler"'),
        )
    ).replace("<Vertex ", "<V ")
    areas = [area for _, area in read(content)]
    assert areas == pytest.approx([4900, math.pi * 50 * 20], rel=0.001)
    assert "2 of 'Invasive'" in caplog.text
    with pytest.raises(OutlineError, match="unknown type 'star'"):
        read(content.replace("Ruler", "Star"))


def test_outlines_drawn_at_twice_the_scale(read):
    with pytest.raises(OutlineError, match="another scale"):
        read(asap(("dcis", "Polygon", square(400, 400, 1200))), slide_of(1280, 1280))


def test_no_shape_is_dropped_in_silence(read, caplog):
    shapes = [("dcis", square(0, 0, 50)), ("benign", square(200, 0, 5)), ("idc", [(0, 0), (5, 5)])]
    content = asap(*((label, "Polygon", points) for label, points in shapes))
    assert read(content, slide_of(100, 100)) == [("dcis", 2500)]
    assert "1 of 'idc'" in caplog.text
    assert "outside the image are not used, 1 in all: 1 of 'benign'" in caplog.text


def test_a_bare_geometry_is_unnamed(read):
    assert read(HOLED, unnamed="benign") == [("benign", 96)]


def test_only_a_closed_line_is_an_area(read):
    line = {"type": "LineString", "coordinates": square(0, 0, 10)}
    closed = line | {"coordinates": [*square(0, 0, 10), (0, 0)]}
    assert read([line, closed], unnamed="dcis") == [("dcis", 100)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_notepad_saves_them(read, encoding):
    assert read(feature(HOLED, name="dcis"), encoding=encoding) == [("dcis", 96)]
    assert read(asap(("dcis", "Polygon", square(0, 0, 3))), encoding=encoding) == [("dcis", 9)]


def test_crossed_outlines_keep_all_that_they_go_around(read):
    bow_tie = [(0, 0), (10, 10), (10, 0), (0, 10)]
    twice_around = square(0, 0, 10) * 2
    assert read([polygon(bow_tie), polygon(twice_around)], unnamed="dcis") == [
        ("dcis", 50),
        ("dcis", 100),
    ]


def test_outlines_without_an_area_are_passed_over(read):
    rings = [[], [(1, 1)], [(0, 0), (5, 5)], [(0, 0), (5, 5), (9, 9)], [(1, 1)] * 4]
    assert read(asap(*(("whatever", "Polygon", ring) for ring in rings))) == []


def test_outlines_are_cut_to_the_image(read):
    assert read(polygon(square(50, 50, 55)), slide_of(100, 100), unnamed="dcis") == [("dcis", 2500)]
    around = polygon(square(-500, -500, 2000))
    assert read(around, slide_of(100, 100), unnamed="dcis") == [("dcis", 10000)]


def test_outlines_at_another_scale_are_an_error(read):
    with pytest.raises(OutlineError, match="another scale"):
        read(polygon(square(80, 80, 240)), slide_of(100, 100), unnamed="dcis")


def test_only_geojson_counts_from_the_bounds_offset(tmp_path):
    slide = slide_of(1000, 1000, origin_px=(300, 200))
    (tmp_path / "a.json").write_text(json.dumps(feature(HOLED, name="dcis")), "utf-8")
    (tmp_path / "a.xml").write_text(asap(("dcis", "Polygon", square(0, 0, 10))), "utf-8")
    assert read_outlines(tmp_path / "a.json", slide)[0].shape.bounds == (300, 200, 310, 210)
    assert read_outlines(tmp_path / "a.xml", slide)[0].shape.bounds == (0, 0, 10, 10)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("In situ carcinoma", "dcis"),
        ("Carcinoma in-situ", "dcis"),
        ("InSitu", "dcis"),
        (" IDC ", "invasive"),
        ("INVASIVE_CARCINOMA", "invasive"),
        ("UDH", "benign"),
        ("Carcinoma", "malignant"),
    ],
)
def test_usual_names(read, name, label):
    assert read(feature(HOLED, name=name)) == [(label, 96)]


def test_every_unknown_label_is_named_with_the_way_to_map_it(read):
    names = ["Tumor", "DCIS?", "not invasive", "LCIS"]
    with pytest.raises(OutlineError, match='--label "Tumor=LABEL"') as raised:
        read([feature(HOLED, name=name) for name in names])
    assert all(repr(name) in str(raised.value) for name in names)


def test_a_users_mapping_wins(read):
    labels = parse_label_options(["tumor=IDC", "UDH=normal"])
    document = [feature(HOLED, name="Tumor"), feature(HOLED, name="udh")]
    assert read(document, **labels) == [("invasive", 96), ("normal", 96)]
    with pytest.raises(LobuleError, match="cannot mean 'bad'"):
        read(document, Tumor="bad")
    with pytest.raises(LobuleError, match="NAME=LABEL"):
        parse_label_options(["Tumor"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y\n1,2", "neither XML nor JSON"),
        ("<ASAP_Annotations><Annot", "not well-formed"),
        ("<svg/>", "<svg>"),
        ('{"type": "Feature", ', "not valid JSON"),
        ('{"slide": 1}', "not GeoJSON"),
        (asap(("dcis", "Polygon", [(0, 0), ("", 1), (2, 0)])), "coordinates"),
        (asap(("dcis", "Polygon", [(0, 0), ("nan", 1), (2, 0)])), "coordinates"),
        (polygon([(0, 0), (1e300, 1), (2, 0)]), "too large"),
        (polygon([(0, 0), (None, 1), (2, 0)]), "coordinates"),
        ({"type": "Polygon", "coordinates": square(0, 0, 1)}, "not lists of points"),
    ],
)
def test_faulty_files_name_the_cause(read, content, cause):
    with pytest.raises(OutlineError, match=cause):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(OutlineError, match=r"gone\.xml.*no such file"):
        read_outlines(tmp_path / "gone.xml")


@pytest.mark.parametrize(
    ("name", "labels", "count"),
    [
        ("asap/CMU-1_classification.xml", [], 4),
        ("asap/asap1.xml", ["unnamed"], 3),
        ("asap/patient_004_node_4.xml", ["Tumor"], 3),
        ("geojson/histoqc_holed.geojson", ["unnamed"], 1),
        ("geojson/luna_old_qupath_cell.geojson", [], 0),
        ("geojson/pathopatcher_roi.geojson", ["ROI"], 3),
        ("geojson/pylmd_points_ellipse.geojson", ["region1", "region2"], 2),
        ("geojson/qupath05.geojson", ["UT", "I"], 3),
    ],
)
def test_real_files(data, name, labels, count):
    outlines = read_outlines(data / "annotations" / name, labels=dict.fromkeys(labels, "dcis"))
    assert len(outlines) == count
    assert all(outline.shape.is_valid and outline.shape.area > 0 for outline in outlines)


def test_real_geojson_keeps_its_holes_and_its_labels(data):
    folder = data / "annotations/geojson"
    (holed,) = read_outlines(folder / "histoqc_holed.geojson", labels={"": "dcis"})
    assert holed.shape.equals(shapely.from_geojson((folder / "histoqc_holed.geojson").read_bytes()))
    labels = {"Tumor": "invasive", "TILs": "skip", "Other": "normal"}
    found = {outline.label for outline in read_outlines(folder / "luna_dsa.geojson", labels=labels)}
    assert found == {"invasive", "normal"}


@pytest.mark.parametrize(
    "name", ["TCGA-AR-A1AK-01Z-00-DX1", "TCGA-EJ-5518-01Z-00-DX1", "slideseg_example"]
)
def test_real_imagescope_areas_are_those_that_it_states(data, name):
    from defusedxml.ElementTree import parse

    path = data / f"annotations/aperio/{name}.xml"
    names = ["unnamed", "CaP", "BALT hyperplasia", "airspace enlargment"]
    outlines = read_outlines(path, labels=dict.fromkeys(names, "dcis"))
    stated = sum(
        float(found.get("Area")) * (-1 if found.get("NegativeROA") == "1" else 1)
        for found in parse(path).iter("Region")
    )
    assert sum(outline.shape.area for outline in outlines) == pytest.approx(stated, rel=0.02)
