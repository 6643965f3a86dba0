from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.cohorts import CohortError, CohortRow, assign_folds, read_cohort, split_method
from lobule.labels import DIAGNOSES


def cohort(*rows):
    """Each row is a label, then any of a patient, a site and a fold."""
    return [CohortRow(f"s{n}", Path(f"s{n}.svs"), *row) for n, row in enumerate(rows)]


def test_labels_are_shared_evenly():
    cases = cohort(*[("normal",)] * 50, *[("dcis",)] * 5, *[("benign",)] * 10)
    counts = Counter(zip((case.label for case in cases), assign_folds(cases), strict=True))
    shares = {"normal": 10, "dcis": 1, "benign": 2}
    assert counts == {(label, fold): n for label, n in shares.items() for fold in range(5)}
    assert assign_folds(cases, seed=1) != assign_folds(cases)


ROWS = st.tuples(
    st.sampled_from(DIAGNOSES),
    st.sampled_from([None, "a", "A ", "b", "c", "d", "e"]),
    st.sampled_from(["x", "y"]),
)


@given(st.lists(ROWS, min_size=1, max_size=25), st.integers(2, 6))
def test_a_patient_is_in_one_fold_whatever_the_order(rows, count):
    cases = cohort(*rows)
    folds = assign_folds(cases, count)
    assert assign_folds(cases[::-1], count) == folds[::-1]
    assert set(folds) <= set(range(count))
    named = {(c.patient.strip().lower(), f) for c, f in zip(cases, folds, strict=True) if c.patient}
    assert len(named) == len(dict(named))


def test_given_folds_are_kept_and_blanks_follow_their_patient():
    cases = cohort(
        ("dcis", "a", None, 7), ("dcis", "a"), ("benign", "b", None, 9), ("dcis", "c"), ("benign",)
    )
    assert assign_folds(cases) == [7, 7, 9, 9, 7]
    assert split_method(cases) == "given"


def test_one_given_fold_leaves_the_others_to_be_made():
    folds = assign_folds(cohort(("dcis", None, None, 9), *[("dcis",)] * 4))
    assert folds[0] == 9
    assert len(set(folds)) == 5


def test_a_patient_in_two_folds_is_an_error():
    with pytest.raises(CohortError, match="Patient 'p1' is in folds 0 and 1"):
        assign_folds(cohort(("dcis", "p1", None, 0), ("dcis", "P1", None, 1)))


def test_a_patient_in_training_and_test_is_an_error(tmp_path):
    (tmp_path / "a.csv").write_text("slide,patient,split\na.png,1,train\nb.png,1,test\n", "utf-8")
    with pytest.raises(CohortError, match="splits test and train"):
        assign_folds(read_cohort(tmp_path / "a.csv"))


SITES = [(label, None, site) for site in ("Oslo", "Porto", "Lima") for label in DIAGNOSES]


def test_sites_are_held_out_whole():
    cases = cohort(*SITES)
    assert split_method(cases) == "site"
    pairs = set(zip((case.site for case in cases), assign_folds(cases), strict=True))
    assert len(pairs) == len({fold for _, fold in pairs}) == 3


@pytest.mark.parametrize(
    "extra",
    [[("dcis", "p", "Oslo"), ("dcis", "p", "Lima")], [("malignant", None, "Oslo")], [("dcis",)]],
)
def test_sites_that_cannot_be_held_out_give_way_to_patients(extra):
    assert split_method(cohort(*SITES, *extra)) == "patient"


def test_copies_of_one_file_stay_together(tmp_path):
    for name, content in zip("abcd", (b"1", b"2", b"1", b"3"), strict=True):
        (tmp_path / name).write_bytes(content)
    folds = assign_folds([CohortRow(name, tmp_path / name, "dcis", name) for name in "abcd"])
    assert folds[0] == folds[2]
    assert len(set(folds)) == 3


def test_bachs_own_folds_are_kept(data):
    cases = read_cohort(data / "bach")
    assert assign_folds(cases) == [int(case.column("fold")) for case in cases]
