from types import SimpleNamespace

import numpy as np
import pytest
from builders.slides import draw_tissue, on_glass, write_tiff
from shapely import Point, affinity, box

from lobule.geometry import Box
from lobule.outlines import (
    PATCH_LABELS,
    Outline,
    OutlineError,
    check_on_tissue,
    label_patches,
    read_outlines,
)
from lobule.outlines.areas import patch_shares
from lobule.slides import open_slide
from lobule.tissue import find_tissue


def labels_of(outlines, width=100, height=100, mpp=(1, 1)):
    bounds = Box(0, 0, width * mpp[0], height * mpp[1])
    slide = SimpleNamespace(width=width, height=height, mpp_x=mpp[0], mpp_y=mpp[1], bounds=bounds)
    grid = label_patches([Outline(*outline) for outline in outlines], slide, 100)
    return np.array([*PATCH_LABELS, ""])[grid].tolist()


@pytest.mark.parametrize(
    ("label", "needed"),
    [("normal", 75), ("benign", 90), ("dcis", 90), ("invasive", 90), ("malignant", 90)],
)
def test_the_papers_rule(label, needed):
    assert labels_of([(label, box(0, 0, needed, 100))]) == [[label]]
    assert labels_of([(label, box(0, 0, needed - 0.1, 100))]) == [[""]]


def test_outlines_of_one_label_add_up_but_do_not_count_twice():
    left, right = ("dcis", box(0, 0, 50, 100)), ("dcis", box(50, 0, 100, 100))
    assert labels_of([left, right]) == [["dcis"]]
    assert labels_of([left, left]) == [[""]]


def test_a_focus_drawn_inside_a_larger_outline_wins():
    outlines = [("dcis", box(100, 0, 250, 100)), ("normal", box(0, 0, 300, 100))]
    assert labels_of(outlines, width=300) == [["normal", "dcis", ""]]
    assert labels_of(outlines[::-1], width=300) == [["normal", "dcis", ""]]


def test_between_equal_outlines_the_more_severe_wins():
    whole = box(0, 0, 100, 100)
    assert labels_of([("benign", whole), ("invasive", whole), ("dcis", whole)]) == [["invasive"]]


def test_ragged_edges_and_unequal_scales():
    grid = labels_of([("benign", box(200, 0, 230, 75))], width=230, height=75, mpp=(0.5, 2))
    assert grid == [["", "benign"], ["", "benign"]]


def test_outlines_on_glass_are_an_error(tmp_path):
    pixels = on_glass(draw_tissue(300, 300, mpp=2), 1200, 1200, 800, 800)
    with open_slide(write_tiff(tmp_path / "a.tif", pixels, mpp=2)) as slide:
        tissue, loose = find_tissue(slide), box(700, 700, 1200, 1200)
        check_on_tissue([Outline("dcis", loose)], slide, tissue)
        at_a_quarter = affinity.scale(loose, 0.25, 0.25, origin=(0, 0))
        with pytest.raises(OutlineError, match="miss the tissue"):
            check_on_tissue([Outline("dcis", at_a_quarter)], slide, tissue)


@pytest.mark.parametrize(("name", "label"), [("0", "dcis"), ("2", "dcis"), ("8", "invasive")])
def test_real_scans(data, name, label):
    with open_slide(data / f"scans/A03-{name}.tiff") as slide:
        outlines = read_outlines(data / f"scans/A03-{name}.xml", slide)
        check_on_tissue(outlines, slide, find_tissue(slide))
        grid = label_patches(outlines, slide, 100)
        outlined_um2 = outlines[0].shape.area * slide.mpp_x * slide.mpp_y
    assert set(np.unique(grid)) == {-1, PATCH_LABELS.index(label)}
    assert 0.7 < (grid >= 0).sum() * 100**2 / outlined_um2 < 1.05


def test_shares_of_an_intricate_outline_add_up_to_its_area():
    shape = Point(1000, 700).buffer(650, 200) - Point(900, 600).buffer(333, 200)
    slide = SimpleNamespace(width=2000, height=1500, mpp_x=1, mpp_y=1, bounds=Box(0, 0, 2000, 1500))
    shares = patch_shares([Outline("dcis", shape)], slide, 100)[..., PATCH_LABELS.index("dcis")]
    assert shares.sum() * 100**2 == pytest.approx(shape.area)
    assert shares[2, 14] * 100**2 == pytest.approx((shape & box(1400, 200, 1500, 300)).area)
