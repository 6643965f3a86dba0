import json
import sys

import numpy as np
import pytest

from lobule.errors import LobuleError
from lobule.evaluation.classifiers import compare_classifiers
from lobule.labels import DIAGNOSES

TRUTH = np.arange(48) % 4
LABELS = [DIAGNOSES[index] for index in TRUTH]
FOLDS = (np.arange(48) // 24).tolist()
NOISE = np.random.default_rng(0).normal(size=(48, 4))


@pytest.mark.filterwarnings("error::UserWarning")
def test_all_seven_learn_what_can_be_learnt():
    pytest.importorskip("lightgbm")
    labels = ["malignant" if n in (2, 3, 30) else label for n, label in enumerate(LABELS)]
    features = (np.eye(4)[TRUTH] + 0.02 * NOISE) * [1, 1000, 1, 0.001]
    rows = json.loads(json.dumps(compare_classifiers(features, labels, FOLDS, range(48))))
    assert len(rows) == 7
    assert all(row["accuracy"]["value"] > 0.8 and row["accuracy"]["of"] == 48 for row in rows)
    gain = rows[2]["accuracy"]["value"] - rows[-1]["accuracy"]["value"]
    assert rows[2]["gain_over_xgboost"]["value"] == pytest.approx(gain, abs=1e-5)


def test_none_is_scored_on_what_it_was_fitted_on_and_a_missing_one_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    rows = {row["classifier"]: row for row in compare_classifiers(NOISE, LABELS, FOLDS, range(48))}
    assert ".[train]" in rows.pop("LightGBM")["note"]
    assert all(row["accuracy"]["value"] < 0.5 for row in rows.values())


def test_folds_that_lack_classes():
    labels = ["benign", "benign", "benign", "invasive"]
    rows = compare_classifiers(np.array([[0], [0], [0], [1.0]]), labels, [0, 0, 1, 1], range(4))
    assert rows[1]["accuracy"]["count"] == 3


def test_a_patient_in_two_folds_is_refused():
    with pytest.raises(LobuleError, match="each patient in one"):
        compare_classifiers(NOISE, LABELS, FOLDS, [0, *range(1, 47), 0])
