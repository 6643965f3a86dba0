import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders.results import result_of
from builders.slides import draw_tissue, write_tiff
from shapely import box

from lobule.cohorts import CohortError, CohortRow
from lobule.errors import LobuleError
from lobule.evaluation import read_evaluation, write_validation
from lobule.evaluation.embedding import project
from lobule.evaluation.summary import describe, number
from lobule.heatmap import Heatmap
from lobule.labels import DIAGNOSES
from lobule.outlines import Outline, write_geojson

HOSTILE = "=1+1<script>alert(1)</script>"


def answer(name, diagnosis, status="ok"):
    if diagnosis is None:
        return result_of(name, None, "failed", reason=f"{HOSTILE} is empty.")
    chances = {f"p_{other}": 0.7 if other == diagnosis else 0.1 for other in DIAGNOSES}
    return result_of(name, diagnosis, status, **chances)


def case(name, label, **columns):
    return CohortRow(name, Path("gone.svs"), label, columns=columns)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("validation")
    rows = [
        (HOSTILE, "normal", "normal", "100", "normal", "benign"),
        ("b", "benign", "dcis", "100", "Benign", "benign"),
        ("c", "dcis", "dcis", "40", "IDC", "malignant"),
        ("d", "invasive", "benign", "40", "invasive", "malignant"),
        ("e", "invasive", None, "40", "", "benign"),
        ("f", "dcis", "invasive", "", "", ""),
        ("seen", "dcis", "normal", "40", "dcis", ""),
        ("unlabelled", None, "normal", "40", "dcis", ""),
    ]
    cases = [
        case(name, label, power=power, reader_1=first, Smith=second, reader_notes="fine")
        for name, label, _, power, first, second in rows
    ]
    results = [answer(row[0], row[2]) for row in rows]
    options = {"not_new": {"seen": "Trained on."}, "readers": ["smith"], "name": HOSTILE}
    fitted = {"classifier": "SVM", "note": "", "kappa": {"value": 0.37, "low": 0.1, "high": 0.9}}
    classifiers = [fitted, {"classifier": "LightGBM", "note": "Not installed."}]
    return out, write_validation(cases, results, out, classifiers=classifiers, **options)


def test_every_slide_is_accounted_for(written):
    out, report = written
    assert report["slides"]["count"] == 6
    assert report["slides"]["accuracy"]["count"] == 2
    assert report["slides"]["missed_cancers_ok"]["count"] == 1
    rows = rows_of(out / "evaluation-slides.csv")
    assert [row["correct"] for row in rows] == ["1", "0", "1", "0", "0", "0", "", ""]
    assert [row["not_scored_because"] for row in rows[-2:]] == ["Trained on.", "It has no label."]


def test_the_files_hold_the_same_figures(written):
    out, report = written
    assert json.loads((out / "evaluation.json").read_bytes()) == report == read_evaluation(out)
    rows = {tuple(row.values())[:4]: row for row in rows_of(out / "evaluation.csv")}
    assert float(rows["slides", "", "", "kappa"]["low"]) == report["slides"]["kappa"]["low"]
    assert rows["slides", "", "", "confusion.invasive.none"]["value"] == "1"
    assert rows["slides", "power", "40", "accuracy"]["of"] == "3"
    assert rows["classifiers", "", "SVM", "kappa"]["value"] == "0.37"
    assert rows["readers", "reader_1", "", "reader.accuracy"]["count"] == "3"


def test_groups_are_in_natural_order_and_add_up(written):
    groups = written[1]["by"]["power"]
    counts = [(name, levels["slides"]["count"]) for name, levels in groups.items()]
    assert counts == [("40", 3), ("100", 2), ("(blank)", 1)]


def test_readers_meet_the_model_on_the_slides_that_they_read(written):
    readers = written[1]["readers"]
    assert list(readers) == ["reader_1", "Smith"]
    first, smith = readers.values()
    assert (first["count"], first["model"]["accuracy"]["value"]) == (4, 0.5)
    assert first["model_less_reader"]["value"] == -0.25
    assert smith["reader"]["accuracy"]["value"] is None  # Smith answers `malignant`
    assert [smith[who]["malignant_accuracy"]["value"] for who in ("reader", "model")] == [0.8, 0.4]


@pytest.mark.parametrize("label", ["dcis", None])
def test_readers_who_disagree_are_compared_where_there_is_no_label(tmp_path, label):
    rows = [
        ("a", label, "dcis", "dcis", "yes", "dcis"),
        ("b", None, "benign", "dcis", "yes", "dcis"),
        ("c", None, "b3", "b3", "yes", "more_work"),
        ("d", None, "normal", "dcis", "no", "dcis"),
    ]
    names = "reader_Ann", "final_Ann", "was_blind_Ann", "reader_Bo"
    cases = [case(*row[:2], **dict(zip(names, row[2:], strict=True))) for row in rows]
    report = write_validation(cases, [answer(row[0], "dcis") for row in rows], tmp_path)
    ann = report["readers"]["reader_Ann"]
    assert (ann["count"] + ann["unlabelled"], ann["undecided"]) == (3, {"B3": 1})
    assert (ann["changed_after_model"]["count"], ann["changed_after_model"]["of"]) == (1, 3)
    agreed = [(p["second"], p["agreement"]["count"], p["count"]) for p in report["agreement"]]
    assert agreed == [(None, 1, 3), (None, 3, 3), ("reader_Bo", 1, 3)]
    assert report["by"] == {}
    assert "Changed 1 of 3 blind answers" in (tmp_path / "evaluation.html").read_text("utf-8")


def test_a_slide_without_a_patient_is_not_a_known_patient(tmp_path):
    patients = {"a": "Adams", "b": "Adams", "c": None, "d": None}
    cases = [replace(case(name, "dcis"), patient=patient) for name, patient in patients.items()]
    report = write_validation(cases, [answer(name, "dcis") for name in patients], tmp_path)
    counts = [report["slides"][key] for key in ("patients", "without_patient", "independent_units")]
    assert counts == [1, 2, 3]
    assert "Slides of 1 patient, but for 2 whose patient is not known" in describe(report)[1]


def test_the_page_shows_the_worst_error_first_and_needs_nothing_else(written):
    page = (written[0] / "evaluation.html").read_text("utf-8")
    assert re.findall(r"<figcaption><b>(\w)</b>:", page) == ["d", "b", "f"]
    assert re.search(r"(?s)SVM.*0\.37.*LightGBM.*Not installed", page)
    assert "1 slide is left out of every figure" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_users_text_stays_text(written):
    assert "<script" not in (written[0] / "evaluation.html").read_text("utf-8")
    assert rows_of(written[0] / "evaluation-slides.csv")[0]["slide"] == f"'{HOSTILE}"


def test_a_rare_error_is_not_rounded_away():
    assert [number(x) for x in (0, 0.002, 0.998, 1, -0.25)] == [
        "0.00",
        "0.002",
        "0.998",
        "1.00",
        "−0.25",
    ]


def test_faulty_columns_are_named_at_once(tmp_path):
    cases = [case("a", "dcis", reader="dcis"), case("b", "dcis", reader="ADH")]
    with pytest.raises(CohortError, match=r"(?s)no column 'stain'.*'reader'.*'ADH'"):
        write_validation(cases, [answer("a", None), answer("b", None)], tmp_path, by=["stain"])


def test_only_an_earlier_report_is_replaced(tmp_path):
    arguments = [case("a", "dcis")], [answer("a", None)], tmp_path
    write_validation(*arguments)
    assert write_validation(*arguments, not_new={"a": "Trained on."})["slides"] is None
    (tmp_path / "evaluation.csv").write_text("slide,label\n", "utf-8")
    with pytest.raises(LobuleError, match="will not be overwritten"):
        write_validation(*arguments)
    assert (tmp_path / "evaluation.csv").read_text("utf-8") == "slide,label\n"


def test_patches_and_overlap_with_outlines(tmp_path):
    slide = write_tiff(tmp_path / "a.tif", draw_tissue(500, 500, mpp=2), mpp=2)
    outlines = [Outline("dcis", box(0, 0, 250, 500)), Outline("normal", box(400, 0, 500, 500))]
    write_geojson(tmp_path / "a.json", outlines)
    # Of 20 columns, 10 are outlined as DCIS, and the last 4 as normal. The top row is glass.
    calls = np.array([0] * 2 + [2] * 12 + [0] * 5 + [3])
    tissue = np.ones((20, 20)) * (np.arange(20) > 0)[:, None]
    heatmap = Heatmap(50, (0.1 + 0.6 * np.eye(4))[calls] * tissue[..., None], tissue)
    cases = [CohortRow(name, slide, annotations=tmp_path / "a.json") for name in "ab"]
    results = [answer("a", "dcis"), answer("b", None)]
    report = write_validation(cases, results, tmp_path, heatmaps={"a": heatmap})

    assert report["slides"] is None
    assert list(report["cohort"]["outlines_not_compared"]) == ["b"]
    patches, dcis = report["patches"], report["overlap"]["dcis"]
    assert (patches["count"], patches["outlined_but_unread"]) == (14 * 19, 14)
    assert patches["confusion"]["dcis"]["dcis"] == 8 * 19
    assert patches["confusion"]["normal"]["invasive"] == 19
    assert dcis["outlined_mm2"] == 0.5 * 0.95
    assert dcis["found"]["value"] == 0.8
    assert dcis["dice"]["value"] == pytest.approx(16 / 22)
    assert dcis["iou"]["value"] == pytest.approx(8 / 14)
    page = (tmp_path / "evaluation.html").read_text("utf-8")
    assert page.count('alt="The outlines"') == page.count('alt="The heatmap"') == 1
    assert page.count("DCIS, called Normal tissue") == 2


def test_tsne_keeps_neighbours_together():
    kinds = np.arange(30) % 3
    points = project(10 * np.eye(3, 60)[kinds] + np.random.default_rng(0).normal(size=(30, 60)))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    assert (kinds[distances.argsort(axis=1)[:, 1]] == kinds).all()
    assert (points.min(), points.max()) == (0, 1)
