import zipfile

import openpyxl
import pytest
from typer.testing import CliRunner

from lobule.cli import app
from lobule.cohorts import gather_rows, read_cohort
from lobule.errors import LobuleError


def rows_of(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_cohort(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "header",
    ["Patient Number", "MRN", "PatientID", "patient_no.", "Patient #", "Patient's ID", "Subject"],
)
def test_headers_taken_for_the_patient(tmp_path, header):
    (row,) = rows_of(tmp_path, f"slide,Patient age,{header}\na.svs,61,007\n")
    assert row.patient == row.column("patient") == row.columns[header] == "007"


@pytest.mark.parametrize(
    "header", ["mpp (um/px)", "MPP [µm/px]", "µm/px", "Microns per pixel", "Pixel size (µm)"]
)
def test_headers_taken_for_the_scale(tmp_path, header):
    assert rows_of(tmp_path, f"slide,{header}\na.png,0.5\n")[0].mpp == 0.5


def test_a_laboratory_export_under_a_title(tmp_path):
    (row,) = rows_of(
        tmp_path,
        "Breast cores\nSlide ID,File name,Accession No,Patient name,Hospital number,Diagnosis\n"
        "7,a.svs,S1,Doe,H9,DCIS\n",
    )
    assert (row.id, row.case, row.patient, row.label, row.site) == ("a", "S1", "H9", "dcis", None)


@pytest.mark.parametrize(
    "headers",
    ["Patinet", "patient hash", "mpp (nm/px)", "mpp at scan", "outer fold", "Patient no,Patient #"],
)
def test_a_doubtful_header_is_refused_by_name(tmp_path, headers):
    with pytest.raises(LobuleError) as raised:
        rows_of(tmp_path, f"slide,{headers}\na.svs,1\n")
    assert all(repr(header) in str(raised.value) for header in headers.split(","))


@pytest.mark.parametrize("totals", ["Total,2", "TOTAL: 2 slides,", ",Total", "P1 Total,", "Sum,2"])
def test_a_totals_row_is_not_a_slide(tmp_path, totals):
    rows = rows_of(tmp_path, f"slide,blocks\ntotal.svs,1\nb.svs,1\n{totals}\n")
    assert [row.id for row in rows] == ["total", "b"]


def test_a_command_prints_which_column_it_took_for_what(tmp_path):
    (tmp_path / "t.csv").write_text("slide,Patient Number,Age,mpp\na.png,1,61,-1\n")
    ran = CliRunner().invoke(app, ["diagnose", str(tmp_path / "t.csv"), "-o", str(tmp_path / "o")])
    assert "slide, patient = 'Patient Number', mpp. Other columns: 'Age'." in ran.stderr


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_strict_open_xml(tmp_path):
    usual = workbook(tmp_path / "usual.xlsx", ["slide", "mpp"], ["a.png", 0.5])
    with zipfile.ZipFile(usual) as source, zipfile.ZipFile(tmp_path / "s.xlsx", "w") as strict:
        for name in source.namelist():
            xml = source.read(name).decode()
            for part in ("spreadsheetml", "officeDocument"):
                old = f"http://schemas.openxmlformats.org/{part}/2006/"
                xml = xml.replace(old, f"http://purl.oclc.org/ooxml/{part}/")
            strict.writestr(name, xml)
    assert gather_rows(tmp_path / "s.xlsx") == gather_rows(usual)


def test_a_formula_without_a_value_is_not_a_blank(tmp_path):
    path = workbook(tmp_path / "t.xlsx", ["slide", "patient"], ["a.png", "=LEFT(A2,1)"])
    with pytest.raises(LobuleError, match="row 2, column 'patient': its formula has no value"):
        gather_rows(path)
