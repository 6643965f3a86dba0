import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule.outlines import OutlineError, areas_by_label, read_outlines
from lobule.outlines.reading import MAX_BYTES, MAX_ELEMENTS

ANYTHING = {"unnamed": "dcis"}
SQUARE = [[0, 0], [9, 0], [9, 9], [0, 9]]
COMB = [(x, y + (n > 1)) for y in range(0, 400, 2) for n, x in enumerate((1, 400, 400, 1))]
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
GROUPS = "".join(f'<Group Name="g{n}" PartOfGroup="g{n + 1}"/>' for n in range(100))


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


HOSTILE = {
    "entities": (lambda: f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e9;</a>', "entities"),
    "deep xml": (lambda: "<a>" * 100_000, "nested"),
    "deep json": (lambda: "[" * 100_000, "nested"),
    "deep lists": (lambda: "[" * 40 + "]" * 40, "nested"),
    "deep groups": (
        lambda: (
            '<ASAP_Annotations><Annotations><Annotation PartOfGroup="g0"/></Annotations>'
            f"{GROUPS}</ASAP_Annotations>"
        ),
        "nested",
    ),
    "many elements": (lambda: "[" + "[]," * MAX_ELEMENTS + "[]]", "past the limit"),
    "scribble": (
        lambda: json.dumps(polygon(np.random.default_rng(0).random((20_000, 2)).tolist())),
        "cross",
    ),
    "two combs": (lambda: json.dumps([polygon(COMB), polygon([p[::-1] for p in COMB])]), "cross"),
    "pile": (lambda: json.dumps([polygon(SQUARE)] * 3000), "on top of each other"),
    "pile of holes": (lambda: json.dumps(polygon(*[SQUARE] * 3000)), "on top of each other"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_files_past_a_limit_are_refused(tmp_path, name):
    build, cause = HOSTILE[name]
    (tmp_path / "file").write_text(build(), "utf-8")
    with pytest.raises(OutlineError, match=cause):
        read_outlines(tmp_path / "file", labels=ANYTHING)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "file").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(OutlineError, match="past the limit"):
        read_outlines(tmp_path / "file")


def test_a_long_freehand_outline_is_within_the_limits(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 30_000, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)] * 5000
    ring += np.random.default_rng(0).normal(0, 0.5, ring.shape)
    (tmp_path / "file").write_text(json.dumps(polygon(ring.round().tolist())), "utf-8")
    (outline,) = read_outlines(tmp_path / "file", labels=ANYTHING)
    assert outline.shape.area == pytest.approx(np.pi * 5000**2, rel=0.001)


def read_or_refuse(folder, content):
    (folder / "fuzzed").write_bytes(content)
    with suppress(OutlineError):
        outlines = read_outlines(folder / "fuzzed", labels=ANYTHING)
        assert all(outline.shape.is_valid and outline.shape.area > 0 for outline in outlines)
        assert all(area.is_valid for area in areas_by_label(outlines).values())


NUMBERS = st.integers(-3, 12) | st.floats() | st.integers(min_value=10**400, max_value=10**401)
RINGS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=9)
WORDS = st.sampled_from(["dcis", "benign", "exclude", "", "cell", "\ud800"])
KINDS = ["Feature", "FeatureCollection", "GeometryCollection", "MultiPolygon", "LineString"]
KEYS = ["coordinates", "geometry", "features", "geometries", "properties", "classification", "name"]
DOCUMENTS = st.recursive(
    st.none() | NUMBERS | WORDS | RINGS | st.builds(polygon, RINGS, RINGS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.fixed_dictionaries(
            {"type": st.sampled_from([*KINDS, "Polygon"])}, optional=dict.fromkeys(KEYS, inner)
        )
    ),
    max_leaves=12,
)


@settings(max_examples=150)
@given(DOCUMENTS)
def test_any_json_is_read_or_refused(tmp_path_factory, document):
    read_or_refuse(tmp_path_factory.getbasetemp(), json.dumps(document).encode())


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.sampled_from(["dcis", "benign", "exclude"]), RINGS, RINGS), max_size=4)
)
def test_any_tangle_gives_valid_shapes(tmp_path_factory, drawn):
    document = [polygon(shell, hole) | {"name": name} for name, shell, hole in drawn]
    path = tmp_path_factory.getbasetemp() / "tangle"
    path.write_text(json.dumps(document), "utf-8")
    outlines = read_outlines(path, labels=ANYTHING)
    assert all(outline.shape.is_valid for outline in outlines)
    assert all(area.is_valid for area in areas_by_label(outlines).values())


POINTS = '<{0} Order="0" X="0" Y="0"/><{0} Order="1" X="9" Y="0"/><{0} Order="2" X="9" Y="9"/>'
SAMPLES = [
    '<?xml version="1.0" encoding="utf-8"?><ASAP_Annotations><Annotations>'
    '<Annotation Type="Polygon" PartOfGroup="dcis">'
    f"<Coordinates>{POINTS.format('Coordinate')}</Coordinates></Annotation></Annotations>"
    '<AnnotationGroups><Group Name="dcis" PartOfGroup="None"/></AnnotationGroups>'
    "</ASAP_Annotations>",
    '<Annotations><Annotation Name="dcis"><Regions><Region Type="0" NegativeROA="0">'
    f"<Vertices>{POINTS.format('Vertex')}</Vertices></Region></Regions></Annotation></Annotations>",
]
INSERTS = st.sampled_from(['"', "", "1", "2", "-", "e999", "²", "<Vertices/>", "<Coordinates/>"])


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.data())
def test_any_damaged_xml_is_read_or_refused(tmp_path_factory, sample, data):
    places = [index + 1 for index, letter in enumerate(sample) if letter in '">']
    for place in sorted(data.draw(st.lists(st.sampled_from(places), max_size=3)), reverse=True):
        skipped = data.draw(st.integers(0, 1))
        sample = sample[:place] + data.draw(INSERTS) + sample[place + skipped :]
    read_or_refuse(tmp_path_factory.getbasetemp(), sample.encode())
