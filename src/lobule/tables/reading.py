"""Finding the delimiter, the header and the rows of a table."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lobule.tables.headers import count_expected
from lobule.tables.limits import check_size
from lobule.tables.table import Table, TableError, name_key
from lobule.tables.writing import unguarded

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_HEADER_WITHIN = 50  # rows that are not blank
_SAMPLE_CHARACTERS = 1_000_000


class _Row(NamedTuple):
    number: int
    cells: list[str]


class _Header(NamedTuple):
    """A candidate for the header; the greater is the likelier."""

    expected_names: int
    rows_fit: bool
    names: int
    row: _Row


def read_table(path: str | Path, expect: Iterable[str] = ()) -> Table:
    """Read a CSV, TSV or .xlsx file. Raises TableError.

    `expect` names columns that the table may have. None is required, but they tell the header
    from a title above it, and the table's sheet from the others of a workbook.
    """
    path, keys = Path(path), {name_key(name) for name in expect}
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise TableError(f"{path} {cause}. Give the path of a CSV or .xlsx table.")
    check_size(path, bytes=path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise TableError(f"{path} is in a format that is not read. Save it as .xlsx or CSV UTF-8.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, keys)
    return _read_text(path, keys)


def _read_text(path: Path, keys: set[str]) -> Table:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise TableError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.")
    sample = text[:_SAMPLE_CHARACTERS]
    delimiters = ",;\t| " if '" "' in sample else ",;\t|"  # R's write.table puts spaces
    headers = {d: header for d in delimiters if (header := _sample_header(sample, d, keys))}
    delimiter = max(headers, key=lambda d: _rank(headers[d]), default=",")
    lines = max(text.count("\n"), text.count("\r"))
    check_size(path, rows=lines, cells=lines + text.count(delimiter))
    rows = list(_filled(_records(path, text, delimiter)))
    header = _find_header(rows, keys)
    as_r_writes = header is not None and (delimiter == "\t" or f'"{header.row.cells[0]}"' in sample)
    return _table(path, header, rows, delimiter, as_r_writes)


def _rank(header: _Header) -> tuple[int, bool, bool, int]:
    return header.expected_names, header.names > 1, header.rows_fit, header.names


def _read_workbook(path: Path, keys: set[str]) -> Table:
    from lobule.tables.workbook import read_sheets

    sheets = {name: list(_filled(rows)) for name, rows in read_sheets(path).items()}
    headers = {name: found for name, rows in sheets.items() if (found := _find_header(rows, keys))}
    if not headers:
        return _table(path, None, [])
    most = max(header.expected_names for header in headers.values())
    best, *rivals = (name for name, header in headers.items() if header.expected_names == most)
    if rivals:
        raise TableError(
            f"{path} has several sheets that could be the table, such as {best!r} and "
            f"{rivals[0]!r}. Save the one you mean as a file of its own."
        )
    return _table(path, headers[best], sheets[best])


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    file = io.StringIO(text, newline="")
    return csv.reader(file, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)


def _records(path: Path, text: str, delimiter: str) -> list[list[str]]:
    records: list[list[str]] = []
    try:
        for record in _reader(text, delimiter, strict=True):
            records.append(record)
    except csv.Error as error:
        raise TableError(
            f"{path}, row {len(records) + 1}: a quotation mark is unpaired, or a cell is far too "
            f"long ({error}). Correct the row."
        ) from None
    return records


def _sample_header(sample: str, delimiter: str, keys: set[str]) -> _Header | None:
    rows = _filled(_reader(sample, delimiter, strict=False))
    try:
        return _find_header(list(islice(rows, _HEADER_WITHIN)), keys)
    except csv.Error:
        return None


def _filled(records: Iterable[list[str]]) -> Iterator[_Row]:
    for number, record in enumerate(records, start=1):
        if any(cells := [unguarded(cell.strip()) for cell in record]):
            yield _Row(number, cells)


def _find_header(rows: list[_Row], keys: set[str]) -> _Header | None:
    """The row with most expected names; failing that, the first that is wider than a title."""
    rows = rows[:_HEADER_WITHIN]
    if not rows:
        return None
    expected = [count_expected(row.cells, keys) for row in rows]
    names = [sum(map(bool, row.cells)) for row in rows]
    most, widest = max(expected), max(names)
    candidates = [index for index, count in enumerate(expected) if count == most]
    best = next((i for i in candidates if 2 * names[i] > widest), candidates[0])
    fit = all(not any(row.cells[len(rows[best].cells) :]) for row in rows[best + 1 :])
    return _Header(most, fit, names[best], rows[best])


def _table(
    path: Path,
    header: _Header | None,
    rows: list[_Row],
    delimiter: str = "",
    as_r_writes: bool = False,
) -> Table:
    if header is None:
        raise TableError(f"{path} is empty. A table needs a header and a row for each case.")
    names = header.row.cells
    # A header may come again where two files were joined.
    body = [row for row in rows if row.number > header.row.number and row.cells != names]
    check_size(path, columns=len(names), cells=len(names) * len(body))
    if as_r_writes and _has_bare_row_names(names, body):
        names = ["", *names]
    _check_names(path, names)
    if delimiter:
        _check_widths(path, len(names), body, delimiter)
    named = [position for position, name in enumerate(names) if name]
    padded = (row.cells + [""] * (len(names) - len(row.cells)) for row in body)
    row_names = [row.cells[0] for row in body]
    return Table(
        path=path,
        columns=tuple(names[position] for position in named),
        rows=[tuple(cells[position] for position in named) for cells in padded],
        row_numbers=[row.number for row in body],
        row_names=row_names if not names[0] and any(row_names) else None,
        delimiter=delimiter,
    )


def _has_bare_row_names(names: list[str], body: list[_Row]) -> bool:
    """R's write.table numbers the rows but leaves that column out of the header."""
    numbered = all(len(row.cells) == len(names) + 1 and row.cells[0].isdigit() for row in body)
    return numbered and any(row.cells[-1] for row in body)


def _check_names(path: Path, names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in filter(None, names):
        if (key := name_key(name)) in seen:
            raise TableError(
                f"{path} has two columns of one name, {seen[key][:40]!r} and {name[:40]!r}. "
                "Rename or remove one, or add the header if it is missing."
            )
        seen[key] = name


def _check_widths(path: Path, width: int, body: list[_Row], delimiter: str) -> None:
    for row in body:
        if any(row.cells[width:]):
            raise TableError(
                f"{path}, row {row.number} has {len(row.cells)} cells but the header has {width}. "
                f"Name every column, and quote any cell that contains {delimiter!r}."
            )
