import json
import re
from pathlib import Path

import numpy as np
import pytest
import xgboost
from builders.colour_model import write_colour_model
from hypothesis import given
from hypothesis import strategies as st

from lobule import LobuleError
from lobule.model import READY, load_model, save_model
from lobule.model.calibration import Calibration
from lobule.model.trees import Trees


@pytest.fixture
def folder(tmp_path):
    return write_colour_model(tmp_path / "model")


def test_a_saved_copy_has_the_same_hash_and_another_model_does_not(folder, tmp_path):
    save_model(load_model(folder), tmp_path)
    assert load_model(tmp_path).hash == load_model(folder).hash
    assert load_model(write_colour_model(tmp_path / "b", lesion=2)).hash != load_model(folder).hash


@pytest.mark.parametrize("name", ["encoder.onnx", "trees.json", "arrays.npz", "manifest.json"])
def test_a_damaged_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(LobuleError, match=f"{name}.*damaged"):
        load_model(folder)
    (folder / name).unlink()
    with pytest.raises(LobuleError, match=name):
        load_model(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "manifest.json").read_bytes()) | {
        "format_version": 99,
        "new": 1,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    with pytest.raises(LobuleError, match="Upgrade"):
        load_model(folder)


def test_the_ready_model_has_a_card_and_names_no_file_of_its_maker():
    assert "non-commercial" in (READY / "card.md").read_text(encoding="utf-8")
    for path in READY.iterdir():
        assert not re.search(rb"/(home|root|tmp|Users)/|site-packages", path.read_bytes()), path
    weights = Path(READY.parents[1]).rglob("ready/**/*.*")
    assert sum(path.stat().st_size for path in weights) < 40e6


def test_our_trees_predict_what_xgboost_does():
    random = np.random.default_rng(0)
    values, margins = random.normal(size=(300, 6)).round(1), random.normal(size=(300, 4))
    table = xgboost.DMatrix(values, values[:, :4].argmax(axis=1), base_margin=margins)
    booster = xgboost.train({"objective": "multi:softprob", "num_class": 4, "nthread": 1}, table, 9)
    trees = Trees(booster.save_raw("json").decode())
    ours = margins + [trees.margins(row) for row in values]
    assert ours == pytest.approx(booster.predict(table, output_margin=True), abs=1e-5)


@given(st.lists(st.floats(0.001, 1), min_size=4, max_size=4))
def test_a_possible_cancer_is_never_left_out_of_the_differential(weights):
    probabilities = np.array(weights) / sum(weights)
    calibration = Calibration(rules_out_below=0.2, rules_out_cancer_below=0.05)
    differential = calibration.differential(probabilities)
    more_likely_cancer = probabilities[2:].sum() > probabilities[:2].sum()
    assert (differential[0] in ("dcis", "invasive")) == more_likely_cancer
    assert bool({"dcis", "invasive"} & set(differential)) == (probabilities[2:].sum() >= 0.05)
