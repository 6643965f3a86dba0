"""The cells of an Excel workbook, as text."""

import datetime
import io
import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from lobule.tables.limits import check_size
from lobule.tables.table import UNCALCULATED, TableError

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
# A formula that was written by a program and never calculated. One that gives "" has t="str".
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]{1,3}\d{1,7})"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?'
    rb"(?:<v ?/>|<v></v>)?</c>"
)
# Strict Open XML is the usual format under other namespaces, which openpyxl does not know.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument|drawingml)/")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, by its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, bytes=sum(member.file_size for member in archive.infolist()))
            strict = _STRICT.search(archive.read("_rels/.rels"))
            source = _as_transitional(archive) if strict else path.open("rb")
        with source as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that we do not use
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return _visible_sheets(path, book)
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise TableError(
            f"{path} is damaged, or is not an Excel workbook. Save it again as .xlsx or CSV UTF-8."
        ) from error


def _as_transitional(archive: zipfile.ZipFile) -> io.BytesIO:
    converted, usual = io.BytesIO(), rb"http://schemas.openxmlformats.org/\1/2006/"
    with zipfile.ZipFile(converted, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, _STRICT.sub(usual, archive.read(name)))
    return converted


def _visible_sheets(path: Path, book: Any) -> dict[str, list[list[str]]]:
    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # some programs record them wrongly
        rows = sheets[sheet.title] = []
        for row in sheet.iter_rows():
            cells += len(row) or 1
            check_size(path, rows=len(rows) + 1, cells=cells)
            rows.append([_text(cell) for cell in row])
        # openpyxl reports merged cells only in its slow mode, and formulas only without values.
        with sheet._get_source() as source:
            xml = source.read()
        for reference in _UNCALCULATED.findall(xml):
            line, position = coordinate_to_tuple(reference.decode())
            rows[line - 1][position - 1] = UNCALCULATED
        for column, top, bottom in _merged_ranges(xml):
            cells += sum(max(1, column - len(row)) for row in rows[top:bottom])
            check_size(path, cells=cells)
            _fill_down(rows[top:bottom], column)
    return sheets


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value % 1 == 0 and abs(value) < 1e15:
        padded = re.fullmatch("0{2,40}", cell.number_format)  # how Excel shows an id such as 007
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)


def _merged_ranges(xml: bytes) -> list[tuple[int, int, int]]:
    ranges: list[Any] = [range_boundaries(r.decode()) for r in _MERGED.findall(xml)]
    return [(left - 1, top - 1, bottom) for left, top, _, bottom in ranges]


def _fill_down(rows: list[list[str]], column: int) -> None:
    """A cell merged over several rows, such as a patient's id, belongs to each of them."""
    for row in rows[1:]:
        if column < len(rows[0]) and any(row):
            row += [""] * (column + 1 - len(row))
            row[column] = rows[0][column]
