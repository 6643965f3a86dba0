"""Each family of features against something independent of our code."""

from itertools import groupby

import numpy as np
import pytest
import scipy.stats
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage import color, draw, feature, measure

from lobule.errors import RefusalError
from lobule.nuclei import FEATURES, MEASURES, measure_each, summarise
from lobule.nuclei.features import describe
from lobule.nuclei.features.borders import smooth_outlines, trace
from lobule.nuclei.features.channels import channels_of
from lobule.nuclei.features.names import CO_OCCURRENCE, RUN_LENGTH
from lobule.nuclei.features.pixels import NuclearPixels

label_images = arrays(np.int32, (7, 9), elements=st.integers(0, 3))


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)


def measured(labels, image=None, mpp=1.0):
    image = noise(labels.shape) if image is None else image
    rows = measure_each(image, labels.astype(np.int32), mpp)
    return [dict(zip(MEASURES, row, strict=True)) for row in rows]


def grey(levels):
    return np.dstack([levels * 30 + 10] * 3).astype(np.uint8)


def crowd(count=5):
    """Touching ellipses of several sizes."""
    labels = np.zeros((12 * count + 10,) * 2, np.int32)
    for number, (row, column) in enumerate(np.ndindex(count, count), 1):
        axes = (4 + number % 4, 5 + number % 3)
        labels[draw.ellipse(11 + 12 * row, 11 + 12 * column, *axes, rotation=number)] = number
    return labels


def test_names_are_the_published_tables(data):
    table = data / "cafe/Features_Label_HospitalOrder.csv"
    header = table.read_text(encoding="utf-8").splitlines()[0]
    assert list(FEATURES) == header.split(",")[:-1]


def test_every_feature_has_a_name_and_a_description():
    assert len(set(FEATURES)) == 392
    assert all(map(describe, FEATURES))
    assert describe("SD_Area") == "Variation between nuclei: area (µm²)"


def test_shape_of_a_rectangle_in_microns():
    labels = np.zeros((30, 40))
    labels[5:15, 3:33] = 1
    [found] = measured(labels, mpp=0.5)
    perimeter = (80 - 4 * (2 - 2**0.5)) / 2  # ImageJ cuts each corner
    expected = {
        "Area": 75,
        "Perim.": perimeter,
        "Width": 15,
        "Height": 5,
        "Major": (4 * 75 * 3 / np.pi) ** 0.5,
        "Minor": (4 * 75 / 3 / np.pi) ** 0.5,
        "Circ.": 4 * np.pi * 75 / perimeter**2,
        "Feret": np.hypot(15, 5),
        "AR": 3,
        "Round": 1 / 3,
        "Solidity": 1,
        "eqSphPeri": 2 * (75 * np.pi) ** 0.5,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("side", "perimeter"), [(1, 2.828), (2, 5.657), (10, 37.657)])
def test_perimeters_of_squares_are_imagejs(side, perimeter):
    assert measured(np.ones((side, side)))[0]["Perim."] == pytest.approx(perimeter, abs=1e-3)


@pytest.mark.parametrize("angle", [0, 0.5, 2])
def test_shape_of_an_ellipse(angle):
    labels = np.zeros((140, 140))
    labels[draw.ellipse(70, 70, 30, 60, rotation=angle)] = 1
    [found] = measured(labels)
    assert [found[name] for name in ("Area", "Major", "Minor", "Feret", "AR")] == pytest.approx(
        [np.pi * 1800, 120, 60, 120, 2], rel=0.015
    )
    assert 1 < found["Perim."] / 290.65 < 1.06  # a traced perimeter runs about 5% long


def test_solidity_of_a_corner():
    labels = np.ones((20, 20))
    labels[:10, 10:] = 0
    assert measured(labels)[0]["Solidity"] == pytest.approx(300 / 350)


def test_shapes_agree_with_scikit_image():
    for ours, theirs in zip(measured(crowd()), measure.regionprops(crowd()), strict=True):
        top, left, bottom, right = theirs.bbox
        moments = np.array(theirs.inertia_tensor_eigvals) + 1 / 12
        assert (ours["Area"], ours["Width"], ours["Height"]) == (
            theirs.area,
            right - left,
            bottom - top,
        )
        assert ours["AR"] == pytest.approx((moments[0] / moments[1]) ** 0.5)
        assert ours["Feret"] == pytest.approx(theirs.feret_diameter_max, abs=1)


def test_channels_agree_with_scikit_image():
    colours = noise((500,)).clip(1)
    ours = channels_of(colours)
    assert ours["HSV"] == pytest.approx(color.rgb2hsv(colours)[:, 2] * 255)
    assert ours["Lab"] == pytest.approx(color.rgb2lab(colours)[:, 0], abs=0.01)
    assert ours["Lab"] == pytest.approx(color.rgb2luv(colours)[:, 0], abs=0.01)
    assert ours["HE"] == pytest.approx(color.rgb2hed(colours)[:, 0] * 6)  # its unit is log(1e-6)


def test_blue_ratio_is_not_computed_in_integers():
    ratio = channels_of(np.array([[200, 100, 250]], np.uint8))["BR"]
    assert ratio == pytest.approx([25000 / 301 * 256 / 551])


def test_intensities_agree_with_scipy():
    labels = crowd()
    image = noise(labels.shape)
    for number, ours in enumerate(measured(labels, image), 1):
        channels = channels_of(image[labels == number])
        for suffix in ("R", "Lab", "BR"):
            values, theirs = channels[suffix], scipy.stats.describe(channels[suffix])
            for name in ("mean", "variance", "skewness", "kurtosis"):
                assert ours[f"{name}_{suffix}"] == pytest.approx(getattr(theirs, name))
            assert ours[f"median_{suffix}"] == pytest.approx(np.median(values))
        theirs = scipy.stats.describe(channels["HE"])
        assert [ours[name] for name in ("Mean", "StdDev", "Skew", "Kurt")] == pytest.approx(
            [theirs.mean, theirs.variance**0.5, theirs.skewness, theirs.kurtosis]
        )


def test_co_occurrence_agrees_with_itk():
    """The values are ITK 5.4's for this picture and mask, averaged over the four directions."""
    y, x = np.indices((14, 17))
    mask = ((x - 8) / 8.2) ** 2 + ((y - 6.5) / 6.6) ** 2 <= 1
    [ours] = measured(mask, grey((x * x + 3 * y + x * y // 3) // 5 % 8))
    itk = [-0.01943764, -2.348752, 197.126, 0.02571517, 5.483007, 46596.33, 11.04782, 0.2518817]
    assert [ours[f"{name}_G"] for name in CO_OCCURRENCE] == pytest.approx(itk, rel=1e-5)


def test_co_occurrence_of_touching_nuclei_agrees_with_scikit_image():
    labels = crowd()
    levels = np.random.default_rng(1).integers(0, 8, labels.shape)
    for number, ours in enumerate(measured(labels, grey(levels)), 1):
        alone = np.where(labels == number, levels, 8).astype(np.uint8)
        matrix = feature.graycomatrix(alone, [1], np.arange(4) * np.pi / 4, 9, True)[:8, :8]
        for name, theirs in (("inertia", "contrast"), ("IDM", "homogeneity"), ("energy", "ASM")):
            assert ours[f"{name}_R"] == pytest.approx(feature.graycoprops(matrix, theirs).mean())


def run_measures(lines):
    """The textbook sums over a list of runs; 0 is outside the nucleus."""
    runs = [(level, len(list(run))) for line in lines for level, run in groupby(line) if level]
    i, j = np.array(runs, float).T
    gln, rln = ((np.unique(one, return_counts=True)[1] ** 2).sum() / len(runs) for one in (i, j))
    terms = (j**-2, j**2, gln, rln, i**-2, i**2, (i * j) ** -2, (i / j) ** 2, (j / i) ** 2)
    return [*map(np.mean, terms), np.mean((i * j) ** 2)]


@given(label_images, arrays(np.int64, (7, 9), elements=st.sampled_from([0, 3, 7])))
def test_run_lengths_agree_with_counting_by_hand(labels, levels):
    for number, ours in zip(
        np.unique(labels[labels > 0]), measured(labels, grey(levels)), strict=True
    ):
        own = levels[labels == number]
        stretched = np.minimum((levels - own.min()) * 8 // max(np.ptp(own), 1), 7)
        alone = (stretched + 1) * (labels == number)
        diagonals = ([np.diagonal(one, k) for k in range(-6, 9)] for one in (alone, alone[::-1]))
        theirs = np.mean([run_measures(lines) for lines in (alone, alone.T, *diagonals)], axis=0)
        assert [ours[f"{name}_B"] for name in RUN_LENGTH] == pytest.approx(theirs)


def test_runs_of_stripes():
    [ours] = measured(np.ones((8, 8)), grey(np.indices((8, 8))[0]))
    assert ours["LRE_R"] == pytest.approx((64 + 1 + 1 + 1) / 4)


@given(label_images)
def test_a_nucleus_is_measured_the_same_whatever_lies_around_it(labels):
    image = noise(labels.shape)
    together = measure_each(image, labels, 0.5)
    assert not np.isinf(together).any()
    for number, row in zip(np.unique(labels[labels > 0]), together, strict=True):
        alone = measure_each(image, labels * (labels == number), 0.5)[0]
        np.testing.assert_allclose(row, alone, rtol=1e-6, atol=1e-6)


def test_outlines_are_valid_and_keep_the_area():
    labels = crowd()
    pixels = NuclearPixels.of(labels)
    outlines = smooth_outlines(trace(labels, pixels), np.where(labels > 0, 1.0, -1.0))
    assert shapely.is_valid(outlines).all()
    assert shapely.area(outlines) == pytest.approx(pixels.sizes, rel=0.06)


@pytest.mark.filterwarnings("error")
def test_small_and_flat_nuclei_are_left_out_and_counted():
    labels = crowd()
    image = noise(labels.shape)
    usual, none_left_out = summarise(measure_each(image, labels, 0.5))
    labels[0, 0], labels[0:2, 5:9], image[0:2, 5:9] = 100, 101, 90
    features, left_out = summarise(measure_each(image, labels, 0.5))
    assert none_left_out == {}
    assert np.isfinite(list(features.values())).all()
    assert (left_out["inertia_R"], left_out["skewness_R"], left_out["correlation_HE"]) == (1, 2, 2)
    assert "Area" not in left_out
    assert features["Mean_skewness_R"] == pytest.approx(usual["Mean_skewness_R"])


def test_features_are_the_mean_and_sd_over_nuclei():
    areas = np.bincount(crowd().ravel())[1:] * 0.25
    features, _ = summarise(measure_each(noise(crowd().shape), crowd(), 0.5))
    assert tuple(features) == FEATURES
    assert features["Mean_Area"] == pytest.approx(areas.mean())
    assert features["SD_Area"] == pytest.approx(areas.std(ddof=1))


@pytest.mark.parametrize("labels", [crowd(4), crowd() * 0])
def test_too_few_nuclei_give_no_features(labels):
    with pytest.raises(RefusalError, match="Too few"):
        summarise(measure_each(noise(labels.shape), labels, 0.5))


def test_nuclei_that_are_all_flat_give_no_features():
    with pytest.raises(RefusalError, match="too flat"):
        summarise(measure_each(grey(crowd() % 8), crowd(), 0.5))
