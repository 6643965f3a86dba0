"""What users stored must open in every later release. Never remake the files in `stored/`."""

import json
import shutil
from pathlib import Path

import pytest
from builders.colour_model import dark_tissue, pale_tissue
from builders.runs import annotate, assert_sound, contents_of, rows_of
from builders.slides import write_tiff

import lobule
from lobule.cafe import load_cafe_model
from lobule.evaluation import read_evaluation
from lobule.model import load_model
from lobule.report import read_heatmap, read_result
from lobule.reviews import Reviews


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda p: p.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_slide_model_gives_its_answers(stored, tmp_path):
    for pixels, expected in ((dark_tissue(), "invasive"), (pale_tissue(), "normal")):
        slide = write_tiff(tmp_path / f"{expected}.tif", pixels)
        result = lobule.diagnose(slide, model=stored / "model")
        assert (result.diagnosis, result.status) == (expected, "ok")


def test_a_result_still_knows_its_model_by_the_hash(stored):
    assert load_model(stored / "model").hash == read_result(stored / "out/dark").model_hash


def test_a_cafe_model_gives_its_probability(stored):
    (found,) = load_cafe_model(stored / "cafe").predict([[11, 11, 9.5, 10, 10, 10, 10, 10]])
    assert found.probability == pytest.approx(0.070833, abs=1e-6)


def test_a_result_opens_whole(stored):
    result, heatmap = read_result(stored / "out/dark"), read_heatmap(stored / "out/dark")
    assert (result.diagnosis, result.status, len(result.features)) == ("invasive", "ok", 72)
    assert [(lesion.width, lesion.height) for lesion in result.lesions] == [(512, 384)]
    assert [(lesion.number, lesion.size_mm) for lesion in result.lesions] == [(1, 0.512)]
    assert result.p_cancer == pytest.approx(0.999999998, abs=1e-12)
    assert heatmap.areas_mm2.sum() == pytest.approx(0.196608)


def test_an_evaluation_opens_with_every_figure_under_its_present_name(stored):
    def figures(part):
        if isinstance(part, dict) and part.get("value") is not None:
            return {tuple(sorted(part.items()))}
        inside = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        return set().union(*map(figures, inside))

    report = read_evaluation(stored / "evaluation")
    assert figures(report) == figures(
        json.loads((stored / "evaluation/evaluation.json").read_bytes())
    )
    slides = report["slides"]  # labelled only benign or malignant
    assert (slides["accuracy"]["value"], slides["malignant_accuracy"]["value"]) == (None, 0.75)
    assert (slides["patients"], slides["independent_units"]) == (None, 3)
    assert report["patches"]["accuracy"]["value"] == 1


def test_a_folder_of_diagnoses_is_listed_whole_and_resumed(stored, tmp_path, caplog):
    out, table = stored / "runs/diagnosed", stored / "runs/slides/list.csv"
    annotate(out / "summary.csv", note={"007": "ask"})
    annotate(out / "cohort.csv", "id", label={"007": "dcis"})
    rows, files = rows_of(out), contents_of(out / "007")
    options = {"model": stored / "model", "workers": 0}

    lobule.diagnose_all(write_tiff(tmp_path / "new.tif", pale_tissue()), out, **options)
    assert contents_of(out / "007") == files
    assert all(row.items() <= rows_of(out)[name].items() for name, row in rows.items())

    results = lobule.diagnose_all(table, out, **options)
    assert [result.diagnosis for result in results] == [rows["007"]["diagnosis"], None]
    row = rows_of(out)["007"]
    assert (row["note"], row["label"], row["patient"]) == ("ask", "dcis", "P1")
    assert "label of 007 is 'dcis'" in caplog.text
    assert not list(out.rglob("*changed-[0-9]*"))
    assert_sound(out)


def test_a_folder_of_nuclei_is_listed_whole_and_shared(stored, tmp_path):
    out, slide = stored / "runs/measured", stored / "runs/slides/007.svs"
    annotate(out / "features.csv", site={"007": "Oslo"})
    rows, files = rows_of(out, "features.csv"), contents_of(out / "007")
    lobule.diagnose(slide, out, model=stored / "model")
    assert contents_of(out / "007").items() > files.items()
    assert rows_of(out)["007"]["nuclei"] == "74"
    assert rows_of(out, "features.csv") == rows

    assert lobule.measure_nuclei(slide.with_name("list.csv"), out, workers=0)[0].status == "ok"
    row = rows_of(out, "features.csv")["007"]
    assert (row["label"], row["site"]) == ("benign", "Oslo")
    assert not list(out.rglob("*changed-[0-9]*"))
    assert read_result(out / "007").status == rows_of(out)["007"]["status"]


def test_reviews_open_with_their_history(stored):
    reviews = Reviews(stored / "out")
    slide, lesion = reviews.history().of_slide(("dark", "f0"))
    assert (slide.diagnosis, slide.note, slide.blind) == ("dcis", 'Müller, "again"', True)
    assert (lesion.diagnosis, lesion.outline) == ("benign", "POLYGON ((0 0, 9 0, 9 9, 0 0))")
    assert reviews.is_blind("first")
    assert reviews.places() == {"f0": Path("/moved/dark.tif")}
