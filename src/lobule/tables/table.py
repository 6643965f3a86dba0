"""A table of text cells, whose faults are named by row and column."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.errors import LobuleError
from lobule.tables.numbers import NumberReader, looks_numeric

# How R, pandas, Excel and databases write an empty cell.
_MISSING = frozenset({"", "NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})
UNCALCULATED = "#UNCALCULATED"  # a formula that no spreadsheet has worked out yet
_SPREADSHEET_ERRORS = frozenset({UNCALCULATED, "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"})
_TOTALS = re.compile(
    r"((.+ )?(sub-?)?totals?|totale|totaal|sum|summe|gesamt|count|average|mean|median)"
    r"( (slides|cases|patients))?([ :=(]+(n ?= ?)?\d.*|\s*:)?",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r".+\.[a-z][a-z\d]{1,7}", re.IGNORECASE)


class TableError(LobuleError):
    """A table cannot be read, or lacks what is needed of it."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What is left of a header or label when letter case and spacing are ignored."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    """Rows count from 0, and columns are found whatever their letter case or spacing."""

    path: Path
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    row_numbers: list[int]  # as a spreadsheet shows them
    row_names: list[str] | None = None  # R's unnamed first column
    delimiter: str = ","
    _readers: dict[tuple[int, ...], NumberReader] = field(
        default_factory=dict, repr=False, compare=False
    )

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return name_key(column) in self._positions

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, as the table spells it."""
        return next((self.columns[self._position(n)] for n in names if n in self), None)

    def require(self, columns: Iterable[str]) -> None:
        """Raise a TableError that names the columns that are missing, if any are."""
        if missing := [column for column in columns if column not in self]:
            noun = "column" if len(missing) == 1 else f"{len(missing)} columns"
            raise TableError(
                f"{self.path} lacks the {noun} {_some(missing)}. "
                f"Its header has {_some(self.columns)}; add or rename what is missing."
            )

    def where(self, row: int, column: str | None = None) -> str:
        """A row or cell in words, to begin a message with."""
        place = f"{self.path}, row {self.row_numbers[row]}"
        return place if column is None else f"{place}, column '{self.find(column) or column}'"

    def text(self, row: int, column: str) -> str:
        """The cell as it is written. The column must exist."""
        return self.rows[row][self._position(column)]

    def optional(self, row: int, column: str) -> str | None:
        """The cell, or None if it is blank or NA, or if there is no such column."""
        if column not in self:
            return None
        text = self.text(row, column)
        return None if text in _MISSING else text

    def record(self, row: int) -> dict[str, str]:
        return dict(zip(self.columns, self.rows[row], strict=True))

    def filled_record(self, row: int) -> dict[str, str]:
        """The row by its headers, with "" for NA."""
        cells = ("" if cell in _MISSING else cell for cell in self.rows[row])
        return dict(zip(self.columns, cells, strict=True))

    def without_totals(self) -> "Table":
        """The table less its rows of totals, subtotals and means, which are named in the log."""
        kept = []
        for row, cells in enumerate(self.rows):
            first = (self.row_names and self.row_names[row]) or next(filter(None, cells), "")
            if _TOTALS.fullmatch(first[:100]) and not any(map(_FILE_NAME.fullmatch, cells)):
                logging.getLogger("lobule").info("%s (%r) is left out.", self.where(row), first)
            else:
                kept.append(row)
        return self.subset(kept)

    def spreadsheet_errors(self, columns: Iterable[str]) -> list[str]:
        """A message for each cell of these columns that holds a formula without a value."""
        positions = {column: self._position(column) for column in columns}
        return [
            f"{self.where(row, column)}: its formula has no value ({cells[position]}). "
            "Open the table in a spreadsheet, correct it if need be, and save it."
            for row, cells in enumerate(self.rows)
            for column, position in positions.items()
            if cells[position] in _SPREADSHEET_ERRORS
        ]

    def subset(self, rows: Sequence[int]) -> "Table":
        """These rows, which keep their numbers in messages."""
        return replace(
            self,
            rows=[self.rows[row] for row in rows],
            row_numbers=[self.row_numbers[row] for row in rows],
            row_names=self.row_names and [self.row_names[row] for row in rows],
            _readers={},
        )

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's filled cells are numbers."""
        position = self._position(column)
        cells = [row[position] for row in self.rows if row[position] not in _MISSING]
        return 2 * sum(map(looks_numeric, cells)) > len(cells)

    def number(self, row: int, column: str) -> float | None:
        """The cell's finite number; None where `optional` gives None; else a TableError."""
        if self.optional(row, column) is None:
            return None
        position = self._position(column)
        return self._number(row, position, self._reader((position,)))

    def numbers(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """An array of shape (rows, columns). Every cell must hold a finite number."""
        self.require(columns)
        positions = tuple(map(self._position, columns))
        reader = self._reader(positions)
        values = np.empty((len(self), len(positions)))
        for row in range(len(self)):
            values[row] = [self._number(row, position, reader) for position in positions]
        return values

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name_key(column): position for position, column in enumerate(self.columns)}

    def _position(self, column: str) -> int:
        if column not in self:
            self.require([column])
        return self._positions[name_key(column)]

    def _reader(self, positions: tuple[int, ...]) -> NumberReader:
        if positions not in self._readers:
            cells = (row[position] for row in self.rows for position in positions)
            self._readers[positions] = NumberReader(cells, commas_likely=self.delimiter == ";")
        return self._readers[positions]

    def _number(self, row: int, position: int, reader: NumberReader) -> float:
        text = self.rows[row][position]
        try:
            if text in _MISSING:
                raise ValueError("the value is missing. Fill it in, or remove the row")
            if not math.isfinite(value := reader.read(text)):
                raise ValueError(f"{text[:40]!r} is too large. Correct the cell")
        except ValueError as error:
            raise TableError(f"{self.where(row, self.columns[position])}: {error}.") from None
        return value


def _some(names: Sequence[str], shown: int = 6) -> str:
    listed = ", ".join(repr(name[:40]) for name in names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown} more"
