"""CSV files whose text a spreadsheet never runs as a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path

from lobule.store.files import replacing_file

# Text that already has apostrophes there is guarded too, so that the guard can be undone.
_FORMULA = re.compile(r"['\s]*[=+\-@]")


def write_table(path: str | Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a UTF-8 CSV file atomically. Each row is a sequence of cells; None is a blank."""
    with (
        replacing_file(Path(path)) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_guarded, columns))
        writer.writerows(map(_guarded, row) for row in rows)


def unguarded(cell: str) -> str:
    """The text that `write_table` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guarded(cell: object) -> str:
    if cell is None:
        return ""
    # An id such as +1 is text too, which a spreadsheet would turn into the number 1.
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not isinstance(cell, Real) else text
