import csv
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.tables import TableError, read_table, write_table
from lobule.tables.limits import LIMITS

EXPECT = ["slide", "label", "mpp"]
CLEAN = "slide,label,mpp\n007,benign,0.56\nMüller 01,dcis,1.008\n"


def read(tmp_path, text, expect=EXPECT):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode("utf-8") if isinstance(text, str) else text)
    return read_table(path, expect)


def assert_clean(table):
    assert [table.text(row, "slide") for row in range(len(table))] == ["007", "Müller 01"]
    assert [table.text(row, "label") for row in range(len(table))] == ["benign", "dcis"]
    assert table.numbers(["mpp"]).tolist() == [[0.56], [1.008]]


SAVED_FORMS = {
    "LF": CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'slide,label,mpp\n007,benign,"0,56"\nMüller 01,dcis,"1,008"\n',
    "write.csv": '"","slide","label","mpp"\n"1","007","benign",0.56\n"2","Müller 01","dcis",1.008',
    "write.table": '"slide" "label" "mpp"\n"1" "007" "benign" 0.56\n"2" "Müller 01" "dcis" 1.008',
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Biopsies of 2024\n\n" + CLEAN,
    "padded title": "Biopsies of 2024,,\n" + CLEAN,
    "title with commas": "Biopsies, Boston, 2024, final\n" + CLEAN.replace(",", ";"),
    "case and spacing": CLEAN.replace("slide,label,mpp", " SLIDE , La bel,M_P_P\u00a0"),
    "column order": "mpp,slide,label\n0.56,007,benign\n1.008,Müller 01,dcis\n",
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "joined files": CLEAN.replace("Müller", "slide,label,mpp\nMüller"),
}


@pytest.mark.parametrize("text", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_every_saved_form_gives_the_clean_table(tmp_path, text):
    assert_clean(read(tmp_path, text))


@pytest.mark.parametrize("form", ["title", "semicolons", "write.csv", "blank rows"])
def test_the_header_is_found_without_expected_names(tmp_path, form):
    assert_clean(read(tmp_path, SAVED_FORMS[form], expect=()))


@pytest.mark.parametrize("above", ["", "My slides\n", "Slides, all of them\n"])
def test_one_column(tmp_path, above):
    table = read(tmp_path, above + "slide\n007\n\nMüller, 01.svs\n1.2.3\n")
    assert table.rows == [("007",), ("Müller, 01.svs",), ("1.2.3",)]


def test_row_names_are_kept_apart(tmp_path):
    table = read(tmp_path, SAVED_FORMS["write.csv"])
    assert (table.columns, table.row_names) == (("slide", "label", "mpp"), ["1", "2"])


def test_na_and_short_rows_are_blank(tmp_path):
    table = read(tmp_path, "slide,label,mpp\na,NA,NA\nb\n")
    assert [table.optional(row, "label") for row in (0, 1)] == [None, None]
    assert [table.number(0, "mpp"), table.optional(0, "patient")] == [None, None]


@pytest.mark.parametrize("cell", ["", "NA", "high", "inf", "1e999", "#DIV/0!", "1_0", "5%"])
def test_a_bad_number_is_named_by_the_row_that_a_spreadsheet_shows(tmp_path, cell):
    table = read(tmp_path, f"Title\n\nslide,MPP\na,0.5\n\nb,{cell}\n")
    with pytest.raises(TableError, match="row 6, column 'MPP'"):
        table.numbers(["mpp"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1\u00a0234,5", "−3,35E-07"], [1234.5, -3.35e-7]),
    ],
)
def test_other_cells_settle_what_a_mark_means(tmp_path, cells, numbers):
    table = read(tmp_path, "slide\tmpp\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert table.numbers(["mpp"]).ravel().tolist() == numbers


@pytest.mark.parametrize("cells", [["1.234", "0,5"], ["1,234", "0.5"], ["1,234", "7"]])
def test_an_ambiguous_number_is_never_guessed(tmp_path, cells):
    table = read(tmp_path, "slide\tmpp\n" + "".join(f"a\t{cell}\n" for cell in cells))
    with pytest.raises(TableError, match=r"row 2.*could mean 1\.234 or 1234"):
        table.number(0, "mpp")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("slide,Slide\na,b\n", "two columns of one name"),
        ("slide,mpp\na,0,56\n", "row 2 has 3 cells but the header has 2"),
        ('slide,mpp\n"a,0.5\nb,0.5\n', "row 2: a quotation mark is unpaired"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(TableError, match=cause):
        read(tmp_path, text)


def test_missing_columns_and_files_are_named(tmp_path):
    with pytest.raises(TableError, match="lacks the 2 columns 'site', 'fold'"):
        read(tmp_path, CLEAN).require(["slide", "site", "fold"])
    with pytest.raises(TableError, match="does not exist"):
        read_table(tmp_path / "absent.csv")


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    sheet = book.create_sheet("Cohort")
    for row in (["Title"], [], EXPECT, [7, "benign", 0.56], ["Müller 01", "dcis", 1.008]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    return book


def read_book(book, tmp_path):
    book.save(tmp_path / "table.xlsx")
    return read_table(tmp_path / "table.xlsx", EXPECT)


def test_a_workbook_gives_the_clean_table(book, tmp_path):
    table = read_book(book, tmp_path)
    assert_clean(table)
    assert table.row_numbers == [4, 5]


@pytest.mark.parametrize("column", ["B", "D"])
def test_a_cell_merged_over_rows_belongs_to_each(book, tmp_path, column):
    sheet = book["Cohort"]
    sheet["D3"], sheet[f"{column}4"] = "patient", "shared"
    sheet.merge_cells(f"{column}4:{column}5")
    assert read_book(book, tmp_path).rows[1]["ABCD".index(column)] == "shared"


def test_two_likely_sheets_are_ambiguous(book, tmp_path):
    book.copy_worksheet(book["Cohort"])
    with pytest.raises(TableError, match="several sheets"):
        read_book(book, tmp_path)


def test_a_damaged_workbook_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<broken")
    with pytest.raises(TableError, match="damaged"):
        read_table(tmp_path / "table.xlsx")


@pytest.mark.parametrize("unit", LIMITS)
def test_each_limit_is_a_refusal(book, tmp_path, monkeypatch, unit):
    monkeypatch.setitem(LIMITS, unit, 2)
    with pytest.raises(TableError, match=f"more than the 2 {unit}"):
        read(tmp_path, CLEAN)
    with pytest.raises(TableError, match=f"more than the 2 {unit}"):
        read_book(book, tmp_path)


def test_a_workbook_is_measured_unpacked(book, tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", read_book(book, tmp_path).path.stat().st_size + 100)
    with pytest.raises(TableError, match="bytes"):
        read_book(book, tmp_path)


def test_written_text_is_never_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " +cmd", "-x", -0.5, np.float64(1e-9), None, "007"]
    write_table(tmp_path / "out.csv", list("abcdefgh"), [cells])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        written = list(csv.reader(file))[1]
    assert written == ["'=1+1", "'@SUM(A1)", "' +cmd", "'-x", "-0.5", "1e-09", "", "007"]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_table(path := tmp_path / "out.csv", ["slide"], [["old"]])
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["slide"], ([1 / n] for n in (1, 0)))
    assert read_table(path).rows == [("old",)]
    assert list(tmp_path.iterdir()) == [path]


CELL = st.text("a7é,;\t|\"'=-+@ \r\n", max_size=6).map(str.strip)


@given(rows=st.lists(st.tuples(CELL.filter(bool), CELL), max_size=4), width=st.sampled_from([1, 2]))
def test_what_is_written_is_read_back(tmp_path_factory, rows, width):
    rows = [row[:width] for row in rows]
    write_table(path := tmp_path_factory.getbasetemp() / "round.csv", EXPECT[:width], rows)
    assert read_table(path, EXPECT).rows == rows


@given(st.lists(st.sampled_from([*',;\t"\r\n .1-e\0', "slide", "mpp", "1,234", '" "'])))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, pieces):
    try:
        table = read(tmp_path_factory.getbasetemp(), "".join(pieces))
        assert np.isfinite(table.numbers(table.columns)).all()
    except TableError as error:
        message = str(error)
        assert "table.csv" in message
