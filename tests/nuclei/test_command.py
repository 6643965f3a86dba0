"""`lobule nuclei` and `measure_nuclei`, as their users meet them."""

import csv
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import shapely
import tifffile
from builders.slides import draw_tissue, write_image, write_svs, write_tiff
from PIL import Image

from lobule.cafe import read_cases
from lobule.errors import LobuleError
from lobule.nuclei import FEATURES, MEASURES, measuring
from lobule.outlines import Outline, write_geojson

measure_nuclei = partial(measuring.measure_nuclei, workers=0)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def field(folder, name="a", seed=0, **options):
    return write_image(folder / f"{name}.png", draw_tissue(420, 360, 0.5, seed, **options))


def test_the_command_writes_every_file(tmp_path, run_lobule):
    done = run_lobule("nuclei", field(tmp_path, "Müller 01"), "--mpp", 0.5, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    [row] = rows_of(tmp_path / "out/features.csv")
    assert list(row) == ["slide", *FEATURES, "label", "patient", "site", "fold", "extractor"]
    assert row["slide"] == "Müller 01"

    folder = tmp_path / "out/Müller 01"
    table, mask = rows_of(folder / "nuclei.csv"), tifffile.imread(folder / "nuclei.tiff")
    objects = json.loads((folder / "nuclei.geojson").read_text(encoding="utf-8"))["features"]
    assert mask.shape == np.asarray(Image.open(folder / "overlay.png")).shape[:2] == (360, 420)
    assert len(table) == len(objects) == mask.max()
    assert set(MEASURES) < set(table[0])
    for nucleus, one in zip(table, objects, strict=True):
        polygon = shapely.geometry.shape(one["geometry"])
        assert polygon.is_valid
        assert one["properties"]["measurements"]["Nucleus"] == int(nucleus["nucleus"])
        inside = polygon.representative_point()
        assert mask[int(inside.y), int(inside.x)] == int(nucleus["nucleus"])
    counted = [float(nucleus["Area"]) for nucleus in table if not nucleus["left_out"]]
    assert float(row["Mean_Area"]) == pytest.approx(np.mean(counted))


def test_a_scale_that_contradicts_the_files_own_is_named_and_the_features_stay(tmp_path):
    slide = write_tiff(tmp_path / "a.tif", draw_tissue(420, 360, 0.5), 0.5)
    [measured] = measure_nuclei(slide, tmp_path / "out", mpp=0.6, workers=0)
    assert (measured.status, measured.made_from["mpp"]) == ("review", [0.5, 0.5])
    assert "--mpp gives 0.6 µm per pixel, but the file's own scale is 0.5" in measured.reason
    assert len(rows_of(tmp_path / "out/features.csv")) == 1


def test_a_cohort_becomes_a_table_that_cafe_takes(tmp_path):
    lines = ["slide,label,patient,site,fold,mpp"]
    for number, label in enumerate(["benign", "dcis"]):
        lines.append(f"{field(tmp_path, f'00{number}', number).name},{label},=p{number},oslo,1,0.5")
    (tmp_path / "cohort.csv").write_text("\n".join(lines), encoding="utf-8")
    measure_nuclei(tmp_path / "cohort.csv", tmp_path / "out")
    cases = read_cases(tmp_path / "out/features.csv")
    assert set(cases.features) == set(FEATURES)
    assert (cases.ids.tolist(), cases.positive.tolist()) == (["000", "001"], [False, True])
    assert (cases.sites.tolist(), cases.folds.tolist()) == (["oslo"] * 2, ["1"] * 2)
    assert "=p1" in cases.patients[1]
    assert cases.extractor.startswith("lobule-")


def test_bad_slides_get_a_reason_and_no_row(tmp_path, run_lobule):
    field(tmp_path, "good")
    field(tmp_path, "sparse", nuclei_per_mm2=100)
    write_image(tmp_path / "glass.png", np.full((300, 300, 3), 243, np.uint8))
    (tmp_path / "broken.png").write_bytes(b"not an image")
    scales = {"good": 0.5, "sparse": 0.5, "glass": 0.5, "broken": 0.5, "missing": 0.5}
    scales |= {field(tmp_path, "coarse").stem: 2, field(tmp_path, "unscaled").stem: ""}
    lines = ["slide,mpp", *(f"{name}.png,{mpp}" for name, mpp in scales.items())]
    (tmp_path / "cohort.csv").write_text("\n".join(lines), encoding="utf-8")
    done = run_lobule("nuclei", tmp_path / "cohort.csv", "-o", tmp_path / "out")
    summary = {row["slide"]: row for row in rows_of(tmp_path / "out/summary.csv")}
    assert done.returncode == 1
    assert [row["slide"] for row in rows_of(tmp_path / "out/features.csv")] == ["good"]
    assert [row["status"] for row in summary.values()] == ["ok"] + ["refused"] * 2 + ["failed"] * 4
    for name, words in (("sparse", "Too few"), ("coarse", "too coarse"), ("unscaled", "--mpp")):
        assert words in summary[name]["reason"]
        assert summary[name]["reason"] in done.stdout


@pytest.mark.parametrize(("label", "sides"), [("", {0, 1}), ("dcis", {1}), ("malignant", {1})])
def test_a_slide_is_measured_in_the_outlines_of_its_own_label(tmp_path, label, sides):
    write_svs(tmp_path / "s.svs", draw_tissue(900, 400, 0.5), mpp=0.5)
    shapes = {"benign": shapely.box(20, 20, 350, 380), "dcis": shapely.box(550, 20, 880, 380)}
    write_geojson(tmp_path / "s.geojson", [Outline(*one) for one in shapes.items()])
    cohort = tmp_path / "cohort.csv"
    cohort.write_text(f"slide,label,annotations\ns.svs,{label},s.geojson", encoding="utf-8")
    assert measure_nuclei(cohort, tmp_path / "out")[0].status == "ok"
    x = np.array([float(row["x"]) for row in rows_of(tmp_path / "out/s/nuclei.csv")])
    assert set(x // 450) == sides
    assert not ((x > 350) & (x < 550)).any()


def test_one_file_of_outlines_serves_one_slide(tmp_path):
    slides, drawn = [field(tmp_path, name) for name in "ab"], tmp_path / "a.geojson"
    write_geojson(drawn, [Outline("duct", shapely.box(0, 0, 300, 360))])
    with pytest.raises(LobuleError, match="annotations"):
        measure_nuclei(slides, tmp_path / "out", mpp=0.5, outlines=drawn)
    [whole] = measure_nuclei(slides[0], tmp_path / "out", mpp=0.5)
    [part] = measure_nuclei(
        slides[0], tmp_path / "out", mpp=0.5, outlines=drawn, labels={"duct": "benign"}
    )
    assert 0 < part.nuclei < whole.nuclei


def test_too_much_tissue_is_refused_before_any_is_measured(tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "LARGEST_MM2", 0.01)
    monkeypatch.setattr(measuring, "find_nuclei", None)
    [measurement] = measure_nuclei(field(tmp_path), tmp_path / "out", mpp=0.5)
    assert measurement.status == "failed"
    assert "--outlines" in measurement.reason


def test_a_second_run_keeps_earlier_slides_and_measures_only_what_changed(tmp_path):
    out = tmp_path / "out"
    [first] = measure_nuclei(field(tmp_path), out, mpp=0.5)
    written = (out / "a/nuclei.csv").stat().st_mtime_ns
    measure_nuclei(field(tmp_path, "b", 1), out, mpp=0.5)
    assert [row["slide"] for row in rows_of(out / "features.csv")] == ["a", "b"]
    assert measure_nuclei(tmp_path, out, mpp=0.5)[0] == first
    assert (out / "a/nuclei.csv").stat().st_mtime_ns == written
    assert measure_nuclei(tmp_path / "a.png", out, mpp=0.6)[0].features != first.features
    assert measure_nuclei(field(tmp_path, seed=2), out, mpp=0.5)[0].features != first.features


def test_a_slide_that_has_gone_keeps_its_files(tmp_path):
    [first] = measure_nuclei(field(tmp_path), tmp_path / "out", mpp=0.5)
    (tmp_path / "a.png").unlink()
    assert measure_nuclei(tmp_path / "a.png", tmp_path / "out", mpp=0.5)[0].status == "failed"
    kept = json.loads((tmp_path / "out/a/earlier/nuclei.json").read_text(encoding="utf-8"))
    assert not rows_of(tmp_path / "out/features.csv")
    assert kept["features"] == first.features


def test_an_interrupted_run_keeps_what_it_measured(tmp_path):
    def interrupt(task, done, total):
        if done == 1 and total == 2:
            raise KeyboardInterrupt

    slides = [field(tmp_path, name) for name in "ab"]
    with pytest.raises(KeyboardInterrupt):
        measure_nuclei(slides, tmp_path / "out", mpp=0.5, progress=interrupt)
    assert [row["slide"] for row in rows_of(tmp_path / "out/features.csv")] == ["a"]


@pytest.mark.parametrize("name", ["features.csv", "summary.csv", "a/overlay.png", "a"])
def test_files_of_others_are_never_replaced(tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine", encoding="utf-8")
    with pytest.raises(LobuleError, match="another output folder"):
        measure_nuclei(field(tmp_path), tmp_path / "out", mpp=0.5)
    assert theirs.read_text(encoding="utf-8") == "mine"


def test_labels_typed_into_the_table_are_never_lost(tmp_path):
    measure_nuclei(field(tmp_path), tmp_path / "out", mpp=0.5)
    table = tmp_path / "out/features.csv"
    table.write_bytes(table.read_bytes().replace(b",,,,,lobule", b",dcis,,,,lobule"))
    measure_nuclei([field(tmp_path, seed=1), field(tmp_path, "b")], tmp_path / "out", mpp=0.5)
    assert [row["label"] for row in rows_of(table)] == ["dcis", ""]


def test_records_of_other_versions(tmp_path):
    measure_nuclei(field(tmp_path), tmp_path / "out", mpp=0.5)
    path = tmp_path / "out/a/nuclei.json"
    record = json.loads(path.read_text(encoding="utf-8"))
    path.write_text(json.dumps(record | {"extractor": "lobule-0"}), encoding="utf-8")
    measure_nuclei(field(tmp_path, "b"), tmp_path / "out", mpp=0.5)
    assert [row["slide"] for row in rows_of(tmp_path / "out/features.csv")] == ["b"]
    path.write_text(json.dumps(record | {"format_version": 2}), encoding="utf-8")
    with pytest.raises(LobuleError, match="newer"):
        measure_nuclei(tmp_path / "a.png", tmp_path / "out", mpp=0.5)


def test_nothing_heavy_is_imported(tmp_path):
    script = (
        "import sys, lobule, lobule.diagnosis.second_opinion;"
        "lobule.measure_nuclei(sys.argv[1], sys.argv[2], mpp=0.5, workers=0);"
        "assert not {'torch', 'scipy', 'skimage', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, field(tmp_path), tmp_path / "out"], check=True)


def test_no_column_is_constant_on_real_fields(data, tmp_path):
    measured = measure_nuclei(sorted((data / "tcga").glob("*.jpg"))[::18], tmp_path, mpp=0.5)
    values = np.array([list(one.features.values()) for one in measured])
    assert values.shape == (5, 392)
    assert np.isfinite(values).all()
    assert (values.std(axis=0) > 0).all()
    assert (values[:, FEATURES.index("Mean_LRE_R")] > 1.3).all()
