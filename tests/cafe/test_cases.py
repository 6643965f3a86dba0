import numpy as np
import pytest
from builders.feature_tables import FEATURES, draw_cases, write_cases

from lobule.cafe import fit_cafe, read_cases
from lobule.cafe.folds import cross_validation_folds
from lobule.cafe.lesions import by_severity
from lobule.tables import TableError, read_table, write_table


@pytest.fixture
def table(tmp_path):
    def write(count=12, **columns):
        values, positive = draw_cases(count)
        positive = None if "label" in columns else positive
        return write_cases(tmp_path / "cases.csv", values, positive, **columns)

    return write


@pytest.mark.parametrize(
    "pair",
    [
        ["UDH", "DCIS"],
        ["benign", "malignant"],
        ["normal", "abnormal"],
        ["non-DCIS", "DCIS"],
        ["noninvasive", "invasive"],
        ["UDH", "ADH"],
        ["ductal carcinoma in situ", "carcinoma"],
        ["low", "high"],
        ["Low_grade DCIS", "High-grade DCIS"],
        ["intermediate", "high"],
        ["G1", "G3"],
    ],
)
def test_the_graver_label_is_second(pair):
    assert by_severity(pair) == by_severity(pair[::-1]) == pair


def test_spelling_and_column_order_change_nothing(table, tmp_path):
    clean = read_cases(table())
    saved = read_table(clean.source)
    rows = [[*row[:-1], row[-1].title() + " " * i][::-1] for i, row in enumerate(saved.rows)]
    write_table(tmp_path / "other.csv", [name.upper() for name in saved.columns[::-1]], rows)
    other = read_cases(tmp_path / "other.csv")
    assert other.labels == clean.labels == ("udh", "dcis")
    assert np.array_equal(other.values, clean.values)
    assert np.array_equal(other.positive, clean.positive)


def test_ids_and_other_columns_are_never_features(table):
    cases = read_cases(table(slide=[f"{n:03}" for n in range(12)], age=range(12), fold=[0, 1] * 6))
    assert sorted(cases.features) == sorted(FEATURES)
    assert cases.ids[7] == "007"
    assert cases.notes == ("Not used as features: age.",)


def test_nearly_matching_headers_are_taken_and_told_and_totals_are_no_case(tmp_path, caplog):
    rows = [["a", 7, 1, 0.5, "udh"], ["b", 7, 1, 0.7, "dcis"], ["Total", "", "", 1.2, ""]]
    write_table(tmp_path / "t.csv", ["Sample", "Patient Number", "CV fold", "size", "Class"], rows)
    with caplog.at_level("INFO", "lobule"):
        cases = read_cases(tmp_path / "t.csv")
    assert (cases.patients.tolist(), cases.folds.tolist()) == (["7", "7"], ["1", "1"])
    assert cases.features == ("size",)
    assert "case = 'Sample', label = 'Class', patient = 'Patient Number', fold" in caplog.text


def test_a_header_that_may_be_the_patients_is_refused_by_name(table):
    with pytest.raises(TableError, match="'Patinet' may be meant as the patient column"):
        read_cases(table(Patinet=range(12)))


def test_any_numeric_columns_serve_where_there_are_no_nuclear_ones(tmp_path):
    rows = [[1, 0.5, 7, "low", "seen twice"], [2, 0.7, 9, "high", ""]]
    write_table(tmp_path / "cases.csv", ["id", "size", "count", "grade", "remark"], rows)
    cases = read_cases(tmp_path / "cases.csv")
    assert (cases.features, cases.labels) == (("count", "size"), ("low", "high"))


def test_two_labels_can_be_chosen_from_more(table):
    cases = read_cases(table(label=["normal", "dcis", "benign"] * 4), ["Benign", "DCIS"])
    assert cases.positive.tolist() == [True, False] * 4
    assert cases.numbers[:3].tolist() == [2, 3, 5]
    assert cases.notes == ("Left out 4 rows with other labels.",)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": ["DCIS", "dcis"] * 6}, "only one class, 'dcis'"),
        ({"label": ["UDH", "DCIS"] * 5 + ["UDH", "DICS"]}, r"'dics' \(row 13\)"),
        ({"label": ["UDH", "DCIS", "NA"] * 4}, "row 4, column 'label': the label is missing"),
        ({"count": 8}, "too few cases to train on: 4 of 'udh' and 4 of 'dcis'"),
        ({"count": 0}, "no cases"),
        ({"patient": ["a", "b"] * 6}, "too few cases.*each patient once"),
        ({"extractor": ["a"] * 11 + ["b"]}, "row 13 was measured by the extractor 'b'"),
        ({"patient": [*"ABCDEFGHIJKa"], "fold": [0] * 6 + [1] * 6}, "different folds"),
        ({"fold": [0, 1] * 6}, "too few cases outside fold '0'"),
    ],
)
def test_a_table_that_cannot_train_says_why(table, columns, cause):
    with pytest.raises(TableError, match=cause):
        fit_cafe(read_cases(table(**columns)))


def test_given_folds_are_kept_and_a_patient_follows_its_own(table):
    cases = read_cases(table(patient=[*"abcdefghijka"], fold=["y"] * 5 + ["x"] * 5 + ["", ""]))
    folds = cross_validation_folds(cases, np.random.default_rng(0))
    assert folds[[*range(10), 11]].tolist() == [1] * 5 + [0] * 5 + [1]


def test_copies_of_a_case_share_a_fold(tmp_path):
    values, positive = draw_cases(20)
    path = write_cases(tmp_path / "cases.csv", np.tile(values, (2, 1)), np.tile(positive, 2))
    folds = cross_validation_folds(read_cases(path), np.random.default_rng(0))
    assert np.array_equal(folds[:20], folds[20:])
