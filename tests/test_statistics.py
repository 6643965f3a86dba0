import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from lobule.statistics import (
    Bootstrap,
    auc,
    auc_gain,
    deal_folds,
    lower_limit,
    proportion,
    shows_at_most,
)


@pytest.mark.parametrize(("right", "count"), [(20, 20), (15, 20), (90, 100), (0, 30)])
def test_independent_slides_get_jeffreys_interval(right, count):
    drawn = Bootstrap(range(count)).proportion(np.arange(count) < right)
    assert drawn == pytest.approx(proportion(right, count), abs=0.02)


def test_a_proportion_has_the_beta_quantiles_and_none_of_none_is_undefined():
    found = proportion(5, 20)
    assert (found["low"], found["high"]) == pytest.approx((0.102, 0.464), abs=1e-3)
    assert proportion(0, 0)["value"] is None


@settings(max_examples=8)
@given(st.lists(st.integers(0, 4), min_size=4, max_size=30))
def test_auc_counts_ties_as_scikit_learn_does(scores):
    row = np.arange(len(scores))
    found = auc(row % 2 == 0, np.array(scores), row // 3)
    assert found.value == pytest.approx(roc_auc_score(row % 2 == 0, scores))


def test_auc_intervals_count_patients_and_the_test_is_paired():
    patients = np.arange(60)
    positive = patients % 2 == 0
    scores = np.random.default_rng(0).normal(size=60) + positive
    once = auc(positive, scores, patients)
    fourfold = auc(np.tile(positive, 4), np.tile(scores, 4), np.tile(patients, 4))
    assert fourfold == pytest.approx(once)
    assert auc_gain(positive, scores, 2 * scores, patients)[1] == 1
    # A small but steady gain is significant although the two intervals overlap.
    better = scores + 0.2 * positive
    assert auc(positive, better, patients).low < once.value
    assert auc_gain(positive, better, scores, patients)[1] < 0.01


def test_one_pair_put_right_is_no_significant_gain():
    scores = np.arange(20.0)
    swapped = scores[[*range(9), 10, 9, *range(11, 20)]]
    assert auc_gain(scores >= 10, scores, swapped, range(20))[1] > 0.5


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=1), st.integers(2, 10))
def test_folds_keep_patients_whole_and_leave_both_labels_to_train_on(cases, count):
    positive, patients = map(np.array, zip(*cases, strict=True))
    folds = deal_folds(positive, patients, count, np.random.default_rng(0))
    assert all(len(set(folds[patients == patient])) == 1 for patient in patients)
    for label in (positive, ~positive):
        assert len(set(folds[label])) == min(count, len(set(patients[label])))


def test_five_percent_takes_59_patients_without_an_error():
    assert [shows_at_most(0.05, 0, of) for of in (0, 58, 59)] == [False, False, True]
    assert [shows_at_most(0.05, 1, of) for of in (92, 93)] == [False, True]


@pytest.mark.parametrize(("patients", "promised"), [(9, 0.1), (99, 0.05)])
def test_a_lower_limit_keeps_its_promise(patients, promised):
    cohorts = np.random.default_rng(0).random((1000, patients))
    limits, promises = np.array([lower_limit(c, np.ones(patients), 0.05) for c in cohorts]).T
    assert set(promises) == {promised}
    # The scores are uniform, so a limit is also the share of new patients below it.
    assert limits.mean() == pytest.approx(promised, abs=0.01)
