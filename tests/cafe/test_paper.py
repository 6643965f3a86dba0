"""On the paper's own table: its published figures, and use on one patient at a new hospital."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from lobule.cafe import calibrate_to, fit_cafe, read_cases, reproduce_cafe
from lobule.cafe.estimators import ActiveFeatures
from lobule.cafe.study import reproduce
from lobule.cafe.study.script import combine_over_cohort
from lobule.cafe.study.trials import C_SCORE, Effort, held_out
from lobule.tables import read_table


@pytest.fixture(scope="module")
def sites(paper_table):
    cases = read_cases(paper_table)
    return cases.subset(slice(116)), cases.subset(slice(116, None))


@pytest.fixture(scope="module")
def model(sites):
    return fit_cafe(sites[0], jobs=1)


def test_the_path_reaches_the_papers_active_features(sites, data):
    mgh = sites[0]
    theirs = read_table(data / "cafe" / "ActiveFeatures_Label_HospitalOrder.csv").columns[:-1]
    support = ActiveFeatures(count=28).fit(mgh.values, mgh.positive).support_
    assert set(np.array(mgh.features)[support]) == set(theirs)


def test_the_cohort_wide_rule_gives_the_authors_combination(data):
    def theirs(name):
        table = read_table(data / "cafe" / f"predictions-{name}-Validation.csv")
        return table.numbers(table.columns).ravel()

    members = map(theirs, ["LR-L1-Regularized", "LR-Early-Stopping"])
    combined = combine_over_cohort(*(np.log((1 - udh) / udh) for udh in members))
    assert np.array_equal(combined.argsort(), (-theirs("CAFE")).argsort())


def test_reproduce_meets_the_published_v_scores(paper_table, tmp_path, monkeypatch):
    # The V-scores that are checked keep their default seeds; the other cells get one quick fit.
    even = np.arange(167) % 2 == 0
    monkeypatch.setattr(reproduce, "cross_validation", lambda *_: held_out(C_SCORE, even, ~even, 1))
    monkeypatch.setattr(reproduce, "held_out", lambda *given: held_out(*given)[:1])
    draws, brief = reproduce._other_draws, Effort(seeds=2, jobs=1)
    monkeypatch.setattr(reproduce, "_other_draws", lambda cases, _, bar: draws(cases, brief, bar))
    reproduce_cafe(paper_table, tmp_path, effort=Effort(trees=10, jobs=1))
    table = read_table(tmp_path / "table2.csv")
    cells = {row[0]: row for row in table.rows if row[1:3] == ("active", "V-score")}
    for name, published in {"l1": 0.897, "early-stopping": 0.884, "cafe": 0.918}.items():
        assert float(cells[name][4]) == pytest.approx(published, abs=0.02)
    assert "cohort-wide" in cells["cafe"][-1]
    assert (tmp_path / "figure2.png").read_bytes().startswith(b"\x89PNG")


def test_one_patient_at_a_time_at_a_new_hospital(model, sites):
    bidmc = sites[1]
    found = [model.predict([case])[0] for case in bidmc.values]
    assert roc_auc_score(bidmc.positive, [case.probability for case in found]) >= 0.88
    wrong = [case.diagnosis == "dcis" for case in found] != bidmc.positive
    assert np.sum(wrong & [case.status == "ok" for case in found]) <= 3


def test_ten_local_cases_set_a_useful_cut_and_promise_no_more(model, sites):
    mgh, bidmc = sites
    random, accuracies = np.random.default_rng(0), []
    for _ in range(25):
        local = random.permutation(51) < 10
        calibrated = calibrate_to(model, bidmc.subset(local))
        found = calibrated.predict(bidmc.values[~local])
        called = [case.diagnosis == "dcis" for case in found]
        accuracies.append(balanced_accuracy_score(bidmc.positive[~local], called))
        assert {case.status for case in found} == {"review"}
        assert {case.status for case in calibrated.predict(mgh.values)} == {"review"}
    assert np.median(accuracies) >= 0.80
