import numpy as np
import pytest
from builders.feature_tables import draw_cases, write_cases

from lobule.cafe import compare_cafe, read_cases, reproduce_cafe
from lobule.cafe.study.splits import find_split
from lobule.cafe.study.trials import TITLES, Effort, held_out, run_trials
from lobule.errors import LobuleError
from lobule.progress import silent
from lobule.tables import read_table

BRIEF = Effort(seeds=1, repeats=1, trees=10, jobs=1)
SITES = ["<b>A</b>"] * 36 + ["B"] * 24


@pytest.fixture
def table(tmp_path):
    return lambda **columns: write_cases(tmp_path / "cases.csv", *draw_cases(60), **columns)


def test_every_model_gets_every_score(table, tmp_path):
    compare_cafe(table(site=SITES, fold=[0, 1, 2] * 20), tmp_path / "out", effort=BRIEF)
    scores = read_table(tmp_path / "out" / "scores.csv")
    assert {row[:3] for row in scores.rows} >= {
        (score, model, features)
        for score in ("C-score", "V-score", "Switched V-score")
        for model in TITLES
        for features in ("all", "active")
    }
    low, auc, high = scores.numbers(["low", "auc", "high"]).T
    assert np.all((low <= auc) & (auc <= high))
    assert np.all(low < 1)
    assert np.median(auc) > 0.9
    stability = read_table(tmp_path / "out" / "stability.csv")
    assert ("Mean_Area", "1.0", "1.0", "1.0", "1.0", "") in stability.rows
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;a" in page
    assert "<b>" not in page


def test_test_labels_and_other_test_cases_change_no_prediction(table):
    cases, row = read_cases(table()), np.arange(60)

    def first_test_case():
        trials = held_out("V", row < 30, row >= 30, seeds=1)
        by_seed = run_trials(cases, trials, list(TITLES), BRIEF, silent)["V"].by_seed
        return {entry: log_odds[0, 0] for entry, log_odds in by_seed.items()}

    before = first_test_case()
    cases.positive[30:] ^= True
    cases.values[31:] *= 50
    assert first_test_case() == pytest.approx(before)


def test_the_command_runs_in_parallel_without_a_split(table, tmp_path, run_lobule):
    options = ["--model", "l1", "--repeats", 1, "--jobs", 2, "-o", tmp_path]
    done = run_lobule("cafe", "compare", table(fold=[0, 1, 2] * 20), *options)
    assert "There is no V-score" in done.stdout
    assert len(read_table(tmp_path / "scores.csv")) == 2


@pytest.mark.parametrize(
    ("columns", "site", "rows"),
    [
        ({"site": SITES}, None, None),
        ({"site": ["A"] * 36 + ["B", "C"] * 12}, "a", None),
        ({"split": ["Train"] * 36 + ["test"] * 24, "site": ["A", "B"] * 30}, None, None),
        ({}, None, "1-36"),
    ],
)
def test_a_split_can_be_stated_in_several_ways(table, columns, site, rows):
    split = find_split(read_cases(table(**columns)), site, rows)
    assert split.training.tolist() == [True] * 36 + [False] * 24


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"site": SITES, "patient": [*range(59), 0]}, {}, "of one patient.*different sets"),
        ({"site": [*SITES[:59], ""]}, {}, "case '60' has no site"),
        ({"site": SITES}, {"train_site": "C"}, "has no site 'C'"),
        ({}, {"train_rows": "1-59"}, "too few cases to test on"),
        ({}, {"train_rows": "first half"}, "such as 1-116"),
        ({}, {"models": ["svm"]}, "no model 'svm'"),
    ],
)
def test_a_bad_split_or_option_says_why(table, tmp_path, columns, options, cause):
    with pytest.raises(LobuleError, match=cause):
        compare_cafe(table(**columns), tmp_path / "out", **options)


def test_a_users_report_is_not_replaced(table, tmp_path):
    (tmp_path / "report.html").write_text("mine", encoding="utf-8")
    with pytest.raises(LobuleError, match="not Lobule's own"):
        compare_cafe(table(), tmp_path)


def test_reproduce_refuses_another_table(table, tmp_path):
    with pytest.raises(LobuleError, match="not the paper's table"):
        reproduce_cafe(table(), tmp_path / "out")
