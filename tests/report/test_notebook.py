"""Images in memory, and results in a notebook."""

import pickle
import re
import sys
import tempfile
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from builders.colour_model import dark_tissue, pale_tissue
from builders.slides import write_image
from PIL import Image

import lobule

PIXELS = np.hstack([pale_tissue(256, 256), dark_tissue(256, 256)])


def picture_in(result):
    found = re.search(r"base64,([^\"]+)", result._repr_html_())
    return found and np.asarray(Image.open(BytesIO(b64decode(found[1]))), int)


@pytest.fixture(scope="module")
def of_the_file(model, tmp_path_factory):
    path = write_image(tmp_path_factory.mktemp("field") / "field.png", PIXELS)
    return lobule.diagnose(path, mpp=1, model=model)


@pytest.mark.parametrize(
    "image",
    [
        PIXELS,
        np.asfortranarray(PIXELS),
        PIXELS / np.float32(255),
        Image.fromarray(PIXELS),
        Image.fromarray(PIXELS).convert("RGBA"),
    ],
    ids=["bytes", "columns first", "floats", "Pillow", "alpha"],
)
def test_an_image_in_memory_is_diagnosed_as_its_file_is(
    image, of_the_file, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = lobule.diagnose(image, mpp=1, model=model)
    assert (result.features, result.lesions) == (of_the_file.features, of_the_file.lesions)
    assert (result.diagnosis, result.source.path) == ("invasive", "")
    assert picture_in(result).shape[2] == 3
    assert not list(tmp_path.iterdir())


def test_images_are_kept_beside_their_results_and_none_replaces_another(model, tmp_path):
    results = [lobule.diagnose(p, tmp_path, mpp=1, model=model) for p in (PIXELS, PIXELS[:, :256])]
    assert np.array_equal(Image.open(results[0].source.path), PIXELS)
    assert sorted(lobule.to_dataframe(tmp_path).diagnosis) == ["invasive", "normal"]


@pytest.mark.parametrize(
    ("image", "mpp", "said"),
    [
        (PIXELS, None, "mpp"),
        (PIXELS.transpose(2, 0, 1), 1, "shape"),
        (PIXELS[..., 0], 1, "shape"),
        (PIXELS[:0], 1, "shape"),
        (PIXELS.astype(float), 1, "uint8"),
        (PIXELS.astype(np.uint16), 1, "uint8"),
    ],
)
def test_an_image_that_could_be_misread_is_an_error(image, mpp, said):
    with pytest.raises(lobule.LobuleError, match=said):
        lobule.diagnose(image, mpp=mpp)


def test_a_result_shows_its_heatmap_wherever_it_came_from(of_the_file, model, tmp_path):
    path = of_the_file.source.path
    [of_many] = lobule.diagnose_all(path, tmp_path, mpp=1, model=model, workers=0)
    stored = lobule.report.read_result(tmp_path / "field")
    for result in (of_the_file, of_many, stored, pickle.loads(pickle.dumps(of_the_file))):
        assert result == of_the_file
        assert "Invasive carcinoma" in result._repr_html_()
        left, right = np.array_split(picture_in(result) @ (1, 0, -1), 2, axis=1)
        assert right.mean() > left.mean() + 60

    lobule.diagnose(path, tmp_path, mpp=0.9, model=model)
    assert picture_in(stored) is None  # the folder now holds another result's heatmap


def test_a_slide_with_no_diagnosis_stays_text_and_gets_its_row(of_the_file, model, tmp_path):
    failed = lobule.diagnose(write_image(tmp_path / "a&amp;b.png", PIXELS), model=model)
    assert "a&amp;amp;b: no diagnosis" in failed._repr_html_()
    table = lobule.to_dataframe([of_the_file, failed])
    assert table.status.tolist() == [of_the_file.status, "failed"]
    assert table.p_cancer.tolist() == pytest.approx([of_the_file.p_cancer, np.nan], nan_ok=True)
    assert table.invasive_mm2[0] == of_the_file.areas_mm2["invasive"]
    assert lobule.to_dataframe([]).columns.tolist() == table.columns.tolist()


def test_a_table_without_pandas_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(lobule.LobuleError, match="pip install pandas"):
        lobule.to_dataframe([])
