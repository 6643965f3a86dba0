import json
import re
import shutil
import subprocess
import sys

import pytest
from builders.cohorts import DENSITIES, write_cohort, write_field

import lobule
from lobule import LobuleError
from lobule.model import load_model
from lobule.model.calibration import Calibration
from lobule.patches.network import OnnxEncoder
from lobule.training import trust

SWAP = {"dcis": "invasive", "invasive": "dcis"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The `fast` recipe, with two labels swapped, where PyTorch cannot be imported."""
    folder = tmp_path_factory.mktemp("trained")
    cohort = write_cohort(folder / "slides", each=6, folds=3, rename=SWAP)
    base_install = (
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(name, *rest):\n"
        "        if name in ('torch', 'timm', 'onnx', 'lightgbm'):\n"
        "            raise ModuleNotFoundError(name, name=name)\n"
        "sys.meta_path.insert(0, Absent)\n"
        "from lobule.cli import main; main()"
    )
    command = [sys.executable, "-c", base_install, "train", cohort, "-o", folder / "model"]
    done = subprocess.run([*command, "--cache", folder / "cache"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Balanced accuracy" in done.stdout
    done = subprocess.run([*command, "--recipe", "paper"], capture_output=True, text=True)
    assert "pip install '.[train]'" in done.stderr
    return folder


@pytest.mark.parametrize("label", DENSITIES)
def test_it_learns_what_the_table_says(trained, tmp_path, label):
    new = write_field(tmp_path / "new.tif", label, seed=500)
    result = lobule.diagnose(new, model=trained / "model", second_opinion=False)
    assert result.diagnosis == SWAP.get(label, label)


def test_the_report_scores_every_slide_and_compares_the_seven_classifiers(trained):
    report = json.loads((trained / "model-validation/evaluation.json").read_bytes())
    assert report["cohort"]["scored"] == 24
    assert report["slides"]["balanced_accuracy"]["value"] > 0.8
    assert len(report["classifiers"]) == 7
    card = (trained / "model/card.md").read_text(encoding="utf-8")
    assert "non-commercial" in card
    assert "24 patients" in card


def test_the_models_folder_names_no_slide_and_shows_no_tissue(trained):
    files = {path.name: path.read_bytes() for path in (trained / "model").iterdir()}
    assert not [name for name in files if not name.endswith((".json", ".onnx", ".npz", ".md"))]
    for secret in (b"field-1", str(trained).encode(), b"data:image"):
        assert not [name for name, content in files.items() if secret in content]
    assert b"field-1" in (trained / "model-validation/evaluation-slides.csv").read_bytes()


def test_its_own_patients_are_not_scored_or_calibrated_on_as_new(trained, tmp_path):
    cohort, model = trained / "slides/cohort.csv", trained / "model"
    with pytest.raises(LobuleError, match="24 more slides are not new"):
        lobule.calibrate(cohort, tmp_path / "local", model=model)


def test_a_killed_run_keeps_the_old_model_and_resumes(trained, tmp_path, monkeypatch):
    out = shutil.copytree(trained / "model", tmp_path / "model")
    (out / "notes.txt").write_text("mine", encoding="utf-8")
    shutil.copytree(trained / "model-validation", out / "validation")  # where format 1 had it
    cohort, before = trained / "slides/cohort.csv", load_model(out).hash
    shutil.copytree(trained / "cache", tmp_path / ".model.training")
    monkeypatch.setattr(OnnxEncoder, "__call__", lambda *_: pytest.fail("embedded again"))

    def kill(task, done, total):
        if task == "Scoring each fold":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lobule.train(cohort, out, progress=kill, workers=0)
    assert load_model(out).hash == before
    assert lobule.train(cohort, out, workers=0)["cohort"]["scored"] == 24
    assert (out / "notes.txt").read_text(encoding="utf-8") == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "model-validation"]
    assert not (out / "validation").exists()


def test_calibration_keeps_the_network_and_states_its_promise(trained, tmp_path, run_lobule):
    cohort = write_cohort(tmp_path / "local", each=4, seed=100, rename=SWAP)
    done = run_lobule("calibrate", cohort, "--model", trained / "model", "-o", tmp_path / "ours")
    assert done.returncode == 0, done.stderr
    assert "16 patients, 8 of them with cancer" in done.stdout
    assert "at most 12% of cancers" in done.stdout
    assert re.search(r"Before +After\n +Balanced accuracy, four classes +\d", done.stdout)
    base, local = load_model(trained / "model"), load_model(tmp_path / "ours")
    assert local.network.encoder.onnx == base.network.encoder.onnx
    assert len(local.familiarity.centres) > len(base.familiarity.centres)
    assert len(local.manifest.trained_on.patients) == 24 + 16


@pytest.mark.parametrize(("shift", "kept"), [(0.0, True), (50.0, False)])
def test_refitted_probabilities_are_kept_only_if_no_worse(
    trained, tmp_path, monkeypatch, shift, kept
):
    base = load_model(trained / "model").manifest.calibration
    refit = Calibration(temperature=base.temperature * 1.001, shifts=(shift, 0, 0, 0))
    monkeypatch.setattr(trust, "_rescaling", lambda *_: refit)
    cohort = write_cohort(tmp_path / "local", each=3, seed=100)
    report = lobule.calibrate(cohort, tmp_path / "ours", model=trained / "model")
    saved, weighed = load_model(tmp_path / "ours").manifest.calibration, report["recalibration"]
    assert weighed["kept_refitted"] == kept
    assert saved.temperature == (refit if kept else base).temperature
    assert report["slides"]["balanced_accuracy"] == weighed["before"]["balanced_accuracy"]
    assert ("did worse" in (tmp_path / "ours/card.md").read_text("utf-8")) != kept


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    cohort = write_cohort(tmp_path, each=2, side=100)
    with pytest.raises(LobuleError, match="not Lobule's own"):
        lobule.train(cohort, tmp_path)
    assert len(list(tmp_path.iterdir())) == 9


def test_every_problem_of_a_cohort_is_listed_before_training(tmp_path, run_lobule):
    cohort = write_cohort(tmp_path / "slides", each=2, rename={"benign": "odd"}, side=100)
    (tmp_path / "slides/field-0.tif").write_bytes(b"")
    done = run_lobule("train", cohort, "-o", tmp_path / "model")
    assert done.returncode == 1
    for problem in ("'odd'", "field-0.tif", "class benign is missing"):
        assert problem in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["slides"]


@pytest.mark.parametrize(
    ("recipe", "options", "words"),
    [
        ("fast", {"encoder": "resnet18"}, "--recipe finetune"),
        ("finetune", {"frozen": True, "epochs": 3}, "leave out --epochs"),
        ("finetune", {"scale": 0.0}, "between"),
        ("paper", {"epochs": 0}, "at least 1"),
        ("quick", {}, "no recipe"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, recipe, options, words):
    with pytest.raises(LobuleError, match=words):
        lobule.train(tmp_path / "cohort.csv", tmp_path / "model", recipe, **options)
