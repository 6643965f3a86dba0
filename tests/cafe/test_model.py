import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from builders.feature_tables import FEATURES, draw_cases, write_cases

from lobule.cafe import (
    calibrate_cafe,
    fit_cafe,
    load_cafe_model,
    predict_cafe,
    read_cases,
    save_cafe_model,
)
from lobule.errors import LobuleError
from lobule.tables import read_table


@pytest.fixture
def predict(tmp_path, model_folder):
    def run(values, model=model_folder, **columns):
        return predict_cafe(write_cases(tmp_path / "new.csv", values, **columns), model)

    return run


@pytest.fixture
def calibrate(tmp_path, model_folder):
    def run(values, positive, **columns):
        table = write_cases(tmp_path / "local.csv", values, positive, **columns)
        return calibrate_cafe(table, model_folder, tmp_path / "local")

    return run


def share_ok(predictions):
    return np.mean([prediction.status == "ok" for prediction in predictions])


def accuracy(predictions, positive):
    return np.mean([prediction.diagnosis == "dcis" for prediction in predictions] == positive)


def test_a_site_like_the_training_site_is_ok_and_right(predict):
    values, positive = draw_cases(200, seed=1)
    predictions = predict(values)
    ok = [prediction.status == "ok" for prediction in predictions]
    assert np.mean(ok) > 0.5
    assert accuracy(np.array(predictions)[ok], positive[ok]) > 0.95
    assert all(bool(found.reason) == (found.status == "review") for found in predictions)


def test_a_prediction_never_depends_on_the_other_rows(predict):
    values = np.vstack([draw_cases(3, seed=1)[0], draw_cases(3, seed=2, shift=5)[0]])
    assert predict(values) == [predict([case])[0] for case in values]


def test_the_drivers_add_up_to_the_log_odds(predict):
    mean = draw_cases(80)[0].mean(axis=0)
    usual, large = predict([mean, mean + 3 * np.eye(8)[0]])
    assert (large.drivers[0].feature, large.drivers[0].value) == ("Mean_Area", mean[0] + 3)
    for found in [large, *predict(draw_cases(5, seed=1)[0])]:
        total = sum(driver.contribution for driver in found.drivers)
        assert total == pytest.approx(found.log_odds - usual.log_odds)


def test_a_new_site_is_reviewed_until_it_is_calibrated(predict, calibrate):
    values, positive = draw_cases(110, seed=1, shift=-4)
    before = predict(values[10:])
    assert all("calibrate" in found.reason for found in before)
    assert accuracy(before, positive[10:]) < 0.7
    local = calibrate(values[:10], positive[:10])
    after = predict(values[10:], local)
    assert accuracy(after, positive[10:]) > 0.85
    # Ten cases set a cut, but cannot show how often a sure answer is wrong.
    assert share_ok(after) == 0
    assert any("do not show that such answers are 95% right" in found.reason for found in after)
    local = calibrate(*draw_cases(200, seed=3, shift=-4, signal=2.5))
    values, positive = draw_cases(200, seed=4, shift=-4, signal=2.5)
    after = predict(values, local)
    ok = [found.status == "ok" for found in after]
    assert np.mean(ok) > 0.5
    assert accuracy(np.array(after)[ok], positive[ok]) >= 0.95
    # Its cut is now wrong for the training site, and unknown for any third.
    assert share_ok(predict(draw_cases(50, seed=2)[0], local)) == 0
    assert share_ok(predict(draw_cases(50, seed=2, shift=-9)[0], local)) == 0


def test_a_site_where_sure_answers_are_often_wrong_is_never_ok(predict, calibrate):
    values, positive = draw_cases(300, seed=1, signal=4)
    local = calibrate(values, positive ^ (np.arange(300) % 13 == 0))
    assert local.local_check.sure > 100
    assert share_ok(predict(values, local)) == 0


def test_many_cases_of_a_few_patients_earn_no_ok(predict, calibrate):
    values, positive = draw_cases(200, seed=1, signal=4)
    local = calibrate(values, positive, patient=[f"new{row % 20}" for row in range(200)])
    assert (local.local_check.sure, share_ok(predict(values, local))) == (20, 0)


@pytest.mark.parametrize("value", [0, 1e6, -1e308])
def test_one_wild_value_is_reviewed_and_named(predict, value):
    values = draw_cases(1, seed=1)[0]
    values[0, 0] = value
    (found,) = predict(values)
    assert (found.status, "Mean_Area" in found.reason) == ("review", True)
    assert 0 <= found.probability <= 1


def test_local_labels_that_contradict_the_model_leave_nothing_ok(predict, calibrate):
    values, positive = draw_cases(60, seed=1)
    assert share_ok(predict(values, calibrate(values[:12], ~positive[:12]))) == 0


def test_a_model_trained_on_noise_is_never_ok(tmp_path, predict):
    table = write_cases(tmp_path / "noise.csv", *draw_cases(30, signal=0), fold=[0, 1, 2] * 10)
    model = fit_cafe(read_cases(table), active=None, seeds=1, jobs=1)
    assert share_ok(predict(draw_cases(50, seed=1, signal=0)[0], model)) == 0


def test_another_extractors_table_is_never_ok(predict, model_folder):
    values = draw_cases(20, seed=1)[0]
    assert share_ok(predict(values, extractor=["ours"] * 20)) == share_ok(predict(values)) > 0
    assert all("'theirs'" in found.reason for found in predict(values, extractor=["theirs"] * 20))
    published = load_cafe_model(model_folder).model_copy(update={"extractor": "dong-2014"})
    assert all("extractor" in found.reason for found in predict(values, published))
    values[:, FEATURES.index("Mean_SRE_R")] = 1
    assert all("'dong-2014'" in found.reason for found in predict(values))


@pytest.mark.parametrize(
    ("count", "seed", "columns", "cause"),
    [
        (4, 1, {}, "too few cases"),
        (10, 0, {}, "was trained on case '1'"),
        (10, 1, {"patient": [*"abcdefghi", "P3"]}, "was trained on case 'P3'"),
        (10, 1, {"labels": ["DCIS", "dcis"]}, "only one class"),
        (10, 1, {"labels": ["ADH", "DCIS"]}, "row 2, column 'Class': 'adh' is neither"),
        (10, 1, {"extractor": ["theirs"] * 10}, "Calibration cannot bridge"),
    ],
)
def test_a_table_that_cannot_calibrate_says_why(calibrate, count, seed, columns, cause):
    with pytest.raises(LobuleError, match=cause):
        calibrate(*draw_cases(count, seed), **columns)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 3}, "Upgrade"), ({"weights": []}, "damaged"), ({"features": ["a"]}, "damaged")],
)
def test_a_newer_or_damaged_model_is_named(model_folder, tmp_path, change, cause):
    stored = json.loads((model_folder / "cafe.json").read_text(encoding="utf-8"))
    (tmp_path / "cafe.json").write_text(json.dumps(stored | change), encoding="utf-8")
    with pytest.raises(LobuleError, match=cause):
        load_cafe_model(tmp_path)


def test_only_our_own_files_are_replaced(model_folder, tmp_path):
    model, notes = load_cafe_model(model_folder), tmp_path / "cafe.md"
    notes.write_text("mine", encoding="utf-8")
    with pytest.raises(LobuleError, match="not Lobule's own"):
        save_cafe_model(model, tmp_path)
    assert notes.read_text(encoding="utf-8") == "mine"

    folder = shutil.copytree(model_folder, tmp_path / "model")
    table = write_cases(folder / "cases.csv", draw_cases(2)[0])
    save_cafe_model(model, folder)
    with pytest.raises(LobuleError, match="not Lobule's own"):
        predict_cafe(table, folder, table)
    for _ in range(2):
        predict_cafe(table, folder, tmp_path / "predictions.csv")
    assert read_table(table).columns == tuple(FEATURES)


def test_scoring_imports_no_heavy_library(model_folder):
    code = (
        "import sys; from lobule.cafe import load_cafe_model;"
        "load_cafe_model(sys.argv[1]).predict([[10] * 8]);"
        "print(*{'sklearn', 'scipy', 'matplotlib', 'joblib', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, model_folder]).strip() == b""


def test_the_commands_grade_dcis_with_no_new_code(run_lobule, tmp_path):
    grades = ("Low grade", "High grade")
    values, positive = draw_cases(60, signal=4)
    write_cases(tmp_path / "a.csv", values[:30], positive[:30], grades, fold=[0, 1, 2] * 10)
    write_cases(tmp_path / "b.csv", values[30:50], positive[30:50], grades)
    write_cases(tmp_path / "c.csv", values[50:52], case=["007", "=1+1"])
    for command in (
        "train a.csv -o model --seeds 1 --jobs 1",
        "calibrate b.csv --model model -o local",
        "predict c.csv --model local -o out.csv",
    ):
        assert run_lobule("cafe", *command.split(), cwd=tmp_path).returncode == 0
    out = read_table(tmp_path / "out.csv")
    assert out.columns[:5] == ("case", "status", "diagnosis", "p_high_grade", "reason")
    assert [(row[0], row[2]) for row in out.rows] == [("007", "low grade"), ("=1+1", "high grade")]

    (tmp_path / "c.csv").write_text("Mean_Area\n10\n", encoding="utf-8")
    done = run_lobule("cafe", *command.split(), cwd=tmp_path)
    assert (done.returncode, "lacks the 7 columns" in done.stderr) == (1, True)
