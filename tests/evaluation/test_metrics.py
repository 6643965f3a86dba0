import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from lobule.evaluation.metrics import score
from lobule.labels import DIAGNOSES


def scored(*rows, patients=None):
    """Each row is a label, a diagnosis or None, and perhaps a status."""
    chances = [
        call and [0.7 if name == call else 0.1 for name in DIAGNOSES] for _, call, *_ in rows
    ]
    statuses = [status[0] if status else "ok" if call else "failed" for _, call, *status in rows]
    labels, calls = [row[0] for row in rows], [row[1] for row in rows]
    return score(labels, chances, statuses, patients or range(len(rows)), calls)


def figures(scores):
    if isinstance(scores, dict) and "value" in scores:
        return [scores]
    inside = scores.values() if isinstance(scores, dict) else scores
    return [found for part in inside if isinstance(part, dict | list) for found in figures(part)]


@pytest.mark.parametrize(("count", "tolerance"), [(150, 1e-6), (3000, 1e-3)])
def test_figures_are_scikit_learns(count, tolerance):
    random = np.random.default_rng(0)
    truth = random.integers(0, 4, count)
    chances = np.exp(random.normal(size=(count, 4)) + 1.5 * np.eye(4)[truth])
    chances = (chances / chances.sum(axis=1, keepdims=True)).round(2 if count < 200 else 9)
    calls, p_malignant = chances.argmax(axis=1), chances[:, 2] + chances[:, 3]
    labels, diagnoses = np.array(DIAGNOSES)[[truth, calls]].tolist()
    found = score(labels, chances, ["ok"] * count, truth % 2 + calls, diagnoses)
    dcis = found["classes"]["dcis"]
    pairs = [
        (found["accuracy"], metrics.accuracy_score(truth, calls)),
        (found["balanced_accuracy"], metrics.balanced_accuracy_score(truth, calls)),
        (found["kappa"], metrics.cohen_kappa_score(truth, calls)),
        (found["malignant_accuracy"], metrics.accuracy_score(truth > 1, calls > 1)),
        (found["malignant_auc"], metrics.roc_auc_score(truth > 1, p_malignant)),
        (dcis["auc"], metrics.roc_auc_score(truth == 2, chances[:, 2])),
        (dcis["precision"], metrics.precision_score(truth == 2, calls == 2)),
        (dcis["sensitivity"], metrics.recall_score(truth == 2, calls == 2)),
        (dcis["specificity"], metrics.recall_score(truth != 2, calls != 2)),
        (found["calibration"]["malignant"]["brier"], np.mean((p_malignant - (truth > 1)) ** 2)),
    ]
    for figure, expected in pairs:
        assert figure["value"] == pytest.approx(expected, abs=tolerance)
    assert metrics.auc(*np.array(dcis["roc"]).T) == pytest.approx(dcis["auc"]["value"], abs=1e-4)
    matrix = [[row[name] for name in DIAGNOSES] for row in found["confusion"].values()]
    assert matrix == metrics.confusion_matrix(truth, calls).tolist()


def test_no_diagnosis_is_wrong_on_either_side():
    found = scored(
        ("dcis", "dcis"), ("dcis", None), ("normal", "normal"), ("normal", None, "refused")
    )
    malignant = found["classes"]["malignant"]
    for figure in (found["accuracy"], malignant["sensitivity"], malignant["specificity"]):
        assert figure["value"] == 0.5
    assert found["statuses"] == {"ok": 2, "review": 0, "refused": 1, "failed": 1}
    assert found["confusion"]["dcis"]["none"] == 1


def test_only_a_cancer_passed_with_status_ok_is_the_worst_error():
    found = scored(
        ("invasive", "benign"),
        ("malignant", "normal"),
        ("dcis", "benign", "review"),
        ("dcis", "invasive"),
        ("dcis", None),
        ("benign", "benign"),
    )
    counts = {
        name: (found[name]["count"], found[name]["of"])
        for name in ("missed_cancers_ok", "share_ok", "accuracy_among_ok")
    }
    assert counts == {"missed_cancers_ok": (2, 5), "share_ok": (4, 6), "accuracy_among_ok": (1, 4)}


def test_a_partial_label_agrees_with_both_cancers_and_counts_against_neither():
    found = scored(
        *((name, name) for name in DIAGNOSES), ("malignant", "dcis"), ("malignant", "benign")
    )
    assert found["accuracy"]["count"] == 5
    assert found["balanced_accuracy"]["value"] == 1
    assert found["classes"]["dcis"]["precision"]["value"] == 1
    assert found["classes"]["dcis"]["specificity"]["of"] == 3
    assert found["classes"]["benign"]["precision"]["value"] == 0.5


def test_a_cohort_of_benign_and_malignant_gets_both_kinds_of_figure():
    rows = [("benign", call) for call in ("normal", "normal", "benign", "dcis")]
    found = scored(*rows, ("malignant", "invasive"), ("malignant", "normal"))
    assert (found["accuracy"]["count"], found["malignant_accuracy"]["count"]) == (2, 4)
    assert found["balanced_accuracy"]["value"] == (0.25 + 0.5) / 2
    assert found["malignant_balanced_accuracy"]["value"] == (0.75 + 0.5) / 2
    kappa = metrics.cohen_kappa_score([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    assert found["malignant_kappa"]["value"] == pytest.approx(kappa)
    assert list(found["classes"]) == ["benign", "malignant"]


def test_the_diagnosis_that_was_given_is_scored_not_the_likeliest():
    assert score(["dcis"], [[0.4, 0, 0.3, 0.3]], ["ok"], [1], ["dcis"])["accuracy"]["value"] == 1


def test_calibration_error_is_the_gap_between_claim_and_fact():
    found = scored(*[("dcis", "dcis")] * 5, *[("normal", "dcis")] * 5)["calibration"]
    assert found["diagnosis"]["error"]["value"] == pytest.approx(0.7 - 0.5)
    assert found["malignant"]["error"]["value"] == pytest.approx(0.8 - 0.5)


@pytest.mark.parametrize("patients", [None, ["one"] * 12])
def test_no_interval_is_a_point_even_without_errors(patients):
    found = scored(*[(name, name) for name in DIAGNOSES] * 3, patients=patients)
    assert found["accuracy"]["value"] == found["accuracy"]["high"] == 1
    assert all(figure["high"] - figure["low"] > 0.05 for figure in figures(found))


def test_more_slides_of_the_same_patients_narrow_nothing():
    rows = [("dcis", "dcis")] * 8 + [("dcis", "benign")] * 2
    once, often = (
        scored(*rows)["accuracy"],
        scored(*rows * 20, patients=[*range(10)] * 20)["accuracy"],
    )
    assert (often["low"], often["high"]) == pytest.approx((once["low"], once["high"]))


ROWS = st.tuples(st.sampled_from([*DIAGNOSES, "malignant"]), st.sampled_from([*DIAGNOSES, None]))


@settings(max_examples=15)
@given(st.lists(ROWS, max_size=4), st.lists(ROWS, max_size=4))
def test_whether_a_slide_is_right_never_depends_on_the_other_slides(first, second):
    one, other, both = scored(*first), scored(*second), scored(*first, *second)
    for name in ("accuracy", "malignant_accuracy", "accuracy_among_ok"):
        assert both[name]["count"] == one[name]["count"] + other[name]["count"]


@pytest.mark.filterwarnings("error")
@given(st.lists(ROWS, max_size=8))
def test_any_cohort_gives_json_with_each_value_in_its_interval(rows):
    for figure in figures(json.loads(json.dumps(scored(*rows), allow_nan=False))):
        assert (
            figure["value"] is None or -1 <= figure["low"] <= figure["value"] <= figure["high"] <= 1
        )
