"""Finding nuclei: separating them, tiling, and the shipped network."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
import shapely
from builders.slides import draw_tissue, write_image, write_tiff
from hypothesis import given
from hypothesis import strategies as st

from lobule.errors import SlideError
from lobule.nuclei import MEASURES, find_nuclei
from lobule.nuclei.features.borders import smooth_outlines, trace
from lobule.nuclei.features.pixels import NuclearPixels
from lobule.nuclei.network import STRIDE, WEIGHTS, Maps, NucleusNetwork
from lobule.nuclei.pictures import label_mask
from lobule.nuclei.separating import separate
from lobule.nuclei.tiles import cores_of
from lobule.slides import open_slide
from lobule.tissue import find_tissue
from lobule.training.nuclei.fields import find_fields, folds_of
from lobule.training.nuclei.scores import aggregated_jaccard, count_matches

AREA = MEASURES.index("Area")


@pytest.fixture(scope="module")
def network():
    return NucleusNetwork(threads=1)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    path = tmp_path_factory.mktemp("drawn") / "field.png"
    with open_slide(write_image(path, draw_tissue(603, 517, mpp=0.56)), 0.56) as opened:
        yield opened


@pytest.fixture(scope="module")
def nuclei(slide, network):
    return find_nuclei(slide, network=network)


def ideal_maps(centres, radius, size=60):
    y, x = np.indices((size, size), np.float32)
    steps = np.array([(cx - x, cy - y) for cx, cy in centres])
    nearest = np.hypot(steps[:, 0], steps[:, 1]).argmin(axis=0)
    step = np.take_along_axis(steps, nearest[None, None], axis=0)[0]
    distance = np.hypot(*step)
    return Maps(radius - distance, 2 - distance, step, np.zeros((3, size // 4, size // 4)))


def test_touching_nuclei_are_parted():
    labels, centres = separate(ideal_maps([(20, 30), (33, 30)], radius=9))
    assert centres[1:].tolist() == [[20, 30], [33, 30]]
    assert labels[30, 13:41].tolist() == [1] * 14 + [2] * 14


def test_a_round_nucleus_gets_a_round_outline_that_is_finer_than_its_pixels():
    maps = ideal_maps([(30, 30)], radius=6.3)
    labels = separate(maps)[0]
    [outline] = smooth_outlines(trace(labels, NuclearPixels.of(labels)), maps.nucleus)
    radii = np.hypot(*(shapely.get_coordinates(outline) - 30.5).T)
    assert np.ptp(radii) < 0.1
    assert radii.mean() == pytest.approx(6.4, abs=0.1)


def test_holes_are_filled_and_stray_pieces_dropped():
    maps = ideal_maps([(20, 30)], radius=9)
    whole = separate(maps)[0]
    maps.nucleus[28:31, 22:25], maps.nucleus[50:53, 50:53] = -5, 5
    assert (separate(maps)[0] == whole).all()


boxes = st.builds(
    lambda x, y, width, height: shapely.box(x, y, x + width, y + height),
    *[st.floats(0, 9000)] * 2,
    *[st.floats(1, 4000)] * 2,
)


@given(st.lists(boxes, min_size=1, max_size=4))
def test_cores_cover_the_area_once(parts):
    area = shapely.union_all(parts)
    cores = list(cores_of(area, largest=1500))
    shapes = [shapely.box(*core) for core in cores]
    assert area.difference(shapely.union_all(shapes)).area < 1e-6
    assert all(one.intersection(other).area == 0 for one, other in combinations(shapes, 2))
    assert all(side % STRIDE == 0 for core in cores for side in core)
    assert max(max(core.right - core.left, core.bottom - core.top) for core in cores) <= 1500


def assert_same_nuclei(one, other):
    one, other = (nuclei[np.lexsort(nuclei.centres.T)] for nuclei in (one, other))
    np.testing.assert_allclose(one.centres, other.centres)
    np.testing.assert_allclose(one.measures[:, AREA], other.measures[:, AREA], atol=0.5)
    assert one.left_out.tolist() == other.left_out.tolist()


def test_no_nucleus_is_lost_doubled_or_cut_at_a_seam(slide, network, nuclei):
    assert len(nuclei) > 100
    assert shapely.is_valid(nuclei.outlines).all()
    assert_same_nuclei(find_nuclei(slide, network=network, largest_tile=200), nuclei)


def test_seams_in_a_real_field(data, network):
    with open_slide(data / "bach/dcis/is005.jpg", 0.56) as field:
        area = shapely.box(300, 200, 1100, 900)
        tiled = find_nuclei(field, area, network=network, largest_tile=320)
        assert_same_nuclei(tiled, find_nuclei(field, area, network=network))


def test_an_outline_takes_the_nuclei_whose_centres_it_holds(slide, network, nuclei):
    ring = shapely.Point(300, 250).buffer(170).difference(shapely.Point(300, 250).buffer(70))
    inside = nuclei[shapely.contains_xy(ring, nuclei.centres)]
    assert 20 < len(inside) < len(nuclei)
    assert_same_nuclei(find_nuclei(slide, ring, network=network), inside)


def test_nuclei_cut_by_the_edge_are_left_out(slide, nuclei):
    gaps = shapely.distance(nuclei.outlines, shapely.box(0, 0, slide.width, slide.height).exterior)
    cut = nuclei.left_out == "edge"
    assert cut.any()
    assert gaps[cut].max() < 1.6
    assert gaps[~cut].min() > 0.5


def test_nuclei_in_an_artefact_are_left_out(slide, network, nuclei):
    tissue = find_tissue(slide)
    ink = np.indices(tissue.mask.shape)[1] < 20
    found = find_nuclei(slide, tissue=replace(tissue, artefacts={"ink": ink}), network=network)
    under = found.centres[:, 0] * slide.mpp_x < 20 * tissue.mpp
    assert under.any()
    assert ((found.left_out == "ink") == under).all()
    assert len(found) == len(nuclei)


def test_sizes_and_places_do_not_depend_on_the_scale(tmp_path, network):
    fine, found = draw_tissue(900, 900, mpp=0.25), []
    for number, mpp in enumerate([(0.25, 0.25), (0.5, 0.3)]):
        size = [round(900 * 0.25 / one) for one in mpp]
        pixels = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
        with open_slide(write_tiff(tmp_path / f"{number}.tif", pixels, mpp=mpp)) as slide:
            nuclei = find_nuclei(slide, network=network)
        found.append((nuclei.centres * mpp, nuclei.measures[:, AREA].mean()))
    assert count_matches(found[0][0], found[1][0], 1.1) > 0.9 * len(found[0][0])
    assert found[0][1] == pytest.approx(found[1][1], rel=0.05)


def test_the_mask_numbers_nuclei_as_their_rows(slide, nuclei):
    mask = label_mask(nuclei, slide.width, slide.height)
    areas = np.bincount(mask.ravel())[1:] * slide.mpp_x**2
    assert areas == pytest.approx(nuclei.measures[:, AREA], rel=0.1, abs=2.5)


@pytest.mark.parametrize("side", [1, 9, 300])
def test_glass_has_no_nuclei(tmp_path, network, side):
    path = write_image(tmp_path / "glass.png", np.full((side, side, 3), 243, np.uint8))
    with open_slide(path, 0.25) as slide:
        nuclei = find_nuclei(slide, network=network)
    assert len(nuclei) == 0
    assert not label_mask(nuclei, side, side).any()


def test_a_coarse_image_is_not_measured(slide, network):
    with open_slide(slide.path, 1.5) as coarse, pytest.raises(SlideError, match="too coarse"):
        find_nuclei(coarse, network=network)


def test_aji_counts_merged_missed_and_false_nuclei():
    truth = np.array([[1, 1, 2, 2, 0, 3, 0, 0]])
    found = np.array([[1, 1, 1, 1, 0, 0, 0, 2]])
    assert aggregated_jaccard(truth, truth) == 1
    assert aggregated_jaccard(truth, truth * 0) == 0
    assert aggregated_jaccard(truth, found) == (2 + 2) / (4 + 4 + 1 + 1)


def test_each_centre_matches_once():
    marked, found = np.array([[0, 0], [3, 0], [9, 9]]), np.array([[2, 0], [5, 0], [4, 0]])
    assert count_matches(marked, found, 2) == 2


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 2.7e6


def test_no_patient_is_in_two_folds(data):
    fields = find_fields(data)
    pairs = {(field.patient, fold) for field, fold in zip(fields, folds_of(fields), strict=True)}
    assert len(pairs) == len({field.patient for field in fields}) < len(fields)


def test_the_shipped_network_still_fits_its_training_fields(data, network):
    """A guard on the path from pixels to mask; benchmarks/ has the scores on new patients."""
    scores = []
    for field in [field for field in find_fields(data) if field.kind == "outlined"][::3]:
        with open_slide(field.image, field.mpp) as slide:
            mask = label_mask(find_nuclei(slide, network=network), slide.width, slide.height)
        scores.append(aggregated_jaccard(field.read_mask(), mask))
    assert np.mean(scores) > 0.63
