"""The cells of an Excel workbook, as text."""

import datetime
import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from lobule.tables.limits import check_size
from lobule.tables.table import TableError

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, by its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, bytes=sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that we do not use
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return _visible_sheets(path, book)
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise TableError(
            f"{path} is damaged, or is not an Excel workbook. Save it again as .xlsx or CSV UTF-8."
        ) from error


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
        for column, top, bottom in _merged_ranges(sheet):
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


def _merged_ranges(sheet: Any) -> list[tuple[int, int, int]]:
    # Only openpyxl's slow mode, which builds every merged cell, reports these.
    with sheet._get_source() as source:
        ranges: list[Any] = [range_boundaries(r.decode()) for r in _MERGED.findall(source.read())]
    return [(left - 1, top - 1, bottom) for left, top, _, bottom in ranges]


def _fill_down(rows: list[list[str]], column: int) -> None:
    """A cell merged over several rows, such as a patient's id, belongs to each of them."""
    for row in rows[1:]:
        if column < len(rows[0]) and any(row):
            row += [""] * (column + 1 - len(row))
            row[column] = rows[0][column]
