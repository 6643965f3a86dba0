"""From a laboratory's table to cases.csv and audit.html, with the colour model."""

import re
import shutil

import pytest
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.slides import write_tiff
from builders.viewer import give_case, rows
from typer.testing import CliRunner

import lobule
from lobule.cli import app
from lobule.errors import LobuleError
from lobule.tables import read_table, write_table
from lobule.viewer.session import ReadingSession

HEADER = ("Accession", "File", "Diagnosis", "Pathologist", "Signed out")
MARKUP = "=1+<script>alert(1)</script>"
ROWS = [
    ("007", "007/A1.tif", "B1", "Lind", "2026-01-05"),
    ("S-2", "S-2/A1.tif", "Fibroadenoma; no evidence of invasive carcinoma", "Lind", "2026-01-20"),
    ("S-2", "S-2/A2.tif", "", "Lind", "2026-01-20"),
    ("S-3", "S-3/A1.tif", "IDC NST G2", "Okafor", "2026-02-02"),
    ("S-4", "S-4/A1.tif", "B3 - ADH", "Okafor", "2026-02-03"),
    ("S-4", "S-4/lost.tif", "B3 - ADH", "Okafor", "2026-02-03"),
    ("S-5", "S-5/A1.tif", MARKUP, "okafor", "2026-02-04"),
]
DARK = ("S-2/A2.tif", "S-3/A1.tif")


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laboratory")
    for seed, (_, file, *_) in enumerate(ROWS):
        (folder / file).parent.mkdir(exist_ok=True)
        if "lost" not in file:
            write_tiff(folder / file, (dark_tissue if file in DARK else pale_tissue)(seed=seed))
    write_table(folder / "q1.csv", HEADER, ROWS)
    model = write_colour_model(folder / "model")
    lobule.audit(folder / "q1.csv", folder / "out", model=model, workers=0)
    return folder


@pytest.fixture
def out(laboratory, tmp_path):
    return shutil.copytree(laboratory / "out", tmp_path / "out")


@pytest.fixture
def audit(laboratory, out):
    def run(table=laboratory / "q1.csv", **options):
        return lobule.audit(table, out, model=laboratory / "model", workers=0, **options)

    return run


def cases_in(out, *columns):
    table = read_table(out / "cases.csv")
    return [tuple(table.text(row, column) for column in columns) for row in range(len(table))]


def test_cases_are_listed_most_urgent_first(out):
    first = ("case", "reported", "diagnosis", "p_cancer", "finding", "slides")
    assert read_table(out / "cases.csv").columns[:6] == first
    assert cases_in(out, "case", "finding", "slides", "pull", "reported_as", "Pathologist") == [
        ("S-2", "possible_missed_cancer", "2", "yes", "benign", "Lind"),
        ("S-4", "incomplete", "2", "yes", "ADH", "Okafor"),
        ("S-5", "unknown_report", "1", "no", "", "okafor"),
        ("007", "agrees", "1", "no", "normal", "Lind"),
        ("S-3", "agrees", "1", "no", "invasive", "Okafor"),
    ]
    assert cases_in(out, "reported", "diagnosis", "gravest_slide")[0] == (
        ROWS[1][2],
        "invasive",
        "A2",
    )


def test_the_page_stands_alone_and_text_stays_text(out):
    page = (out / "audit.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    assert page.count("<img") >= 2
    for expected in ("By Pathologist", "By Signed out", ">2026-02<", "B3: ADH", "2 of the 3"):
        assert expected in page
    assert f"'{MARKUP}" in (out / "cases.csv").read_text(encoding="utf-8")


def test_results_are_reused_and_reviews_come_back_into_the_audit(audit, out):
    session = ReadingSession(out, reader="Ana")
    assert list(rows(session))[:3] == ["S-2", "S-4", "S-5"]
    give_case(session, "A2", "invasive", "Plain on A2.")
    before = (out / "A2" / "result.json").stat().st_mtime_ns
    assert [case.name for case in audit(workload=1).pulled] == ["S-2"]
    assert (out / "A2" / "result.json").stat().st_mtime_ns == before
    assert cases_in(out, "outcome", "review")[0] == ("missed_cancer_confirmed", "Ana: invasive")
    page = (out / "audit.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("What came of the flags", "Plain on A2."))


def test_notes_added_to_the_list_of_cases_are_kept(audit, out):
    table = read_table(out / "cases.csv")
    noted = [(*row, f"Asked about {row[0]}") for row in table.rows]
    write_table(out / "cases.csv", [*table.columns, "Action"], noted)
    audit(workload=1)
    assert cases_in(out, "case", "pull", "Action")[1] == ("S-4", "no", "Asked about S-4")


def test_an_unknown_wording_is_counted_and_mapped_once(audit, out, tmp_path):
    wordings = out / "wordings.csv"
    assert read_table(wordings).rows == [(MARKUP, "", "1")]
    write_table(wordings, ["Report", "Means", "Why"], [[MARKUP.upper(), "B5b", "Asked Lind."]])
    assert rows(ReadingSession(out))["S-5"]["group"] == "cancer_not_seen"
    assert audit(labels={"FA": "benign"}).findings["cancer_not_seen"] == 1
    assert read_table(wordings).rows == [
        (MARKUP.upper(), "B5b", "", "Asked Lind."),
        ("FA", "benign", "", ""),
    ]
    kept = wordings.rename(tmp_path / "kept.csv")
    assert audit(wordings=kept).unknown_reports == {}


def test_a_report_may_be_in_columns_of_any_name(audit, laboratory, out, tmp_path):
    listed = [(laboratory / "S-3/A1.tif", "S-3", "B2", "Fibroadenoma")]
    write_table(tmp_path / "t.csv", ["slide", "case", "Score", "Dx"], listed)
    write_table(tmp_path / "none.csv", ["slide", "case", "Score", "Conclusion"], listed)
    with pytest.raises(LobuleError, match="--report"):
        audit(tmp_path / "none.csv")
    (case,) = audit(tmp_path / "t.csv", report=["score", "dx"]).cases
    assert (case.case.words, case.finding) == ("B2; Fibroadenoma", "possible_missed_cancer")
    assert rows(ReadingSession(out))["S-3"]["report"] == "B2; Fibroadenoma"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "ward"}, "no column 'ward'"),
        ({"workload": "lots"}, "workload"),
        ({"labels": {"FA": "fine"}}, "cannot mean"),
        ({"wordings": "nowhere.csv"}, "does not exist"),
    ],
)
def test_a_bad_option_stops_the_audit_before_it_starts(laboratory, tmp_path, options, message):
    with pytest.raises(LobuleError, match=message):
        lobule.audit(laboratory / "q1.csv", tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["audit.html", "audit.json", "cases.csv", "wordings.csv"])
def test_a_file_of_the_users_is_never_overwritten(laboratory, tmp_path, name):
    (tmp_path / name).write_text("mine,all\n1,2\n")
    with pytest.raises(LobuleError, match=name):
        lobule.audit(laboratory / "q1.csv", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine,all\n1,2\n"]


def test_the_command_lists_what_to_pull(laboratory, out):
    arguments = [laboratory / "q1.csv", "-o", out, "--model", laboratory / "model"]
    done = CliRunner().invoke(app, ["audit", *map(str, arguments), "--workload", "20%"])
    assert done.exit_code == 1, done.output  # a slide is missing
    for expected in ("pull: 1 of 5", "S-2: possible missed cancer", f"1  {MARKUP}"):
        assert expected in done.output
