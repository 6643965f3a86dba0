import json
from dataclasses import replace

import pytest
from builders.slides import draw_tissue, write_image

import lobule
from lobule.cohorts import CohortRow, find_seen, record_training
from lobule.model import load_model, save_model
from lobule.tables import read_table, write_table


def test_the_command_counts_every_slide_and_scores_only_new_patients(tmp_path, run_lobule):
    for seed, name in enumerate(["trained", "sibling", "new", "other"]):
        write_image(tmp_path / f"{name}.png", draw_tissue(200, 200, mpp=2, seed=seed))
    (tmp_path / "empty.svs").touch()
    model, trained = load_model(), CohortRow("trained", tmp_path / "trained.png", patient="Adams")
    trained_on = model.manifest.trained_on.joined(*record_training([trained]))
    (tmp_path / "model").mkdir()
    manifest = model.manifest.model_copy(update={"trained_on": trained_on})
    save_model(replace(model, manifest=manifest), tmp_path / "model")
    (tmp_path / "c.csv").write_text(
        "slide,label,patient,section\nsibling.png,dcis,Adams,frozen\nnew.png,Tumor,p11,frozen\n"
        "other.png,normal,,paraffin\nempty.svs,normal,,Frozen\n",
        "utf-8",
    )
    command = "evaluate c.csv -o out --mpp 2 --model model --tsne-patches 6 --no-second-opinion"

    refused = run_lobule(*command.split(), "--by", "scanner", cwd=tmp_path)
    assert refused.returncode == 1
    assert "'Tumor'" in refused.stderr
    assert "'scanner'" in refused.stderr
    assert not (tmp_path / "out").exists()

    done = run_lobule(*command.split(), "--label", "Tumor=invasive", cwd=tmp_path)
    assert done.returncode == 1  # a slide failed
    assert "trained on them or on their patients: 1" in done.stdout
    report = json.loads((tmp_path / "out/evaluation.json").read_bytes())
    assert list(report["cohort"]["seen_in_training"]) == ["sibling"]
    assert report["slides"]["count"] == 3
    assert report["slides"]["confusion"]["normal"]["none"] == 1
    assert report["by"]["section"]["frozen"]["slides"]["count"] == 2
    assert "t-SNE of 12 random patches" in (tmp_path / "out/evaluation.html").read_text("utf-8")
    assert len(read_table(tmp_path / "out/summary.csv")) == 4


def test_the_ready_models_patients_exclude_no_namesake(tmp_path):
    trained_on = load_model().manifest.trained_on
    namesake = CohortRow("new", tmp_path / "new.svs", patient="p11")
    assert find_seen([namesake], trained_on.patients, trained_on.slides) == {}


def test_a_real_scan_with_its_outline(data, tmp_path):
    row = [data / "scans/A03-0.tiff", "dcis", data / "scans/A03-0.xml"]
    write_table(tmp_path / "c.csv", ["slide", "label", "annotations"], [row])
    options = {"tsne_patches": 0, "second_opinion": False, "workers": 0}
    report = lobule.evaluate(tmp_path / "c.csv", tmp_path / "out", **options)
    # The outline is 0.78 mm², part of it a duct's empty lumen.
    assert report["overlap"]["dcis"]["outlined_mm2"] == pytest.approx(0.7, abs=0.1)
    assert report["overlap"]["malignant"]["found"]["value"] > 0.5
    assert list(report["patches"]["confusion"]) == ["dcis"]
