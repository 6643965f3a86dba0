"""Tables that Lobule derives and people annotate, often by way of a spreadsheet."""

import csv
import io
import logging
import math
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from lobule.store.files import WORKSPACE, check_replaceable, free_path, replacing_file
from lobule.store.formats import Format, Record
from lobule.store.receipts import Cells
from lobule.tables import name_key, write_table
from lobule.tables.writing import unguarded

_CONFLICTS_NAMED = 10
_ROUNDING = 0.01  # a spreadsheet saves a number as it shows it
_log = logging.getLogger("lobule")
_name_key = lru_cache(4096)(name_key)

Rows = dict[str, Cells]  # by the cell of the key column
Changes = dict[str, dict[str, str | None]]  # None: blank, in a column that was added


class _Edits(Record):
    """What people changed. It is kept apart from the table, which may lack a row for a while."""

    format_version: Literal[1] = 1
    fixed: list[str] = []
    cells: Changes = {}


_EDITS = Format(_Edits.model_validate, "Delete it, and run the command again.")


class Listing:
    """A CSV file with a row for each value of its `key` column. Hold the folder's lock to use it.

    Columns that people add and cells that they change are kept. A file with any change that
    cannot be kept is copied whole, and the copy is named. A first file must have the columns of
    `header` to count as Lobule's. If it lacks them, `write` raises LobuleError, unless the listing
    is `optional`: the user's file then stays in its place.
    """

    def __init__(
        self, path: Path, key: str = "slide", header: Sequence[str] = (), optional: bool = False
    ) -> None:
        self.path, self._key, self._header, self._optional = path, key, header, optional
        state = path.parent / WORKSPACE / "listings"
        self._written = state / path.name  # a copy, against which changes show
        self._pending = state / f"next-{path.name}"
        self._edits_file = state / f"{path.stem}.json"
        self._has_state = self._edits_file.exists()
        self._edits = _EDITS.read(self._edits_file) if self._has_state else _Edits()
        self._conflicts: set[str] = set()

    def check(self) -> None:
        """Raise LobuleError if a file of someone else's has this name."""
        check_replaceable(self.path, lambda _: self._is_ours())

    def earlier_rows(self, fixed: Sequence[str]) -> Rows:
        """The rows that were last written, less what people changed in them."""
        if not self._has_state:  # so any cell that is not fixed may be theirs
            found, _ = _parse(_content(self.path) if self._is_ours() else b"", self._key)
            return {n: {c: cells[c] for c in fixed if c in cells} for n, cells in found.items()}
        rows, _ = _parse(_content(self._written), self._key)
        for name, cells in rows.items():
            for column in self._edits.cells.get(name, ()):
                cells.pop(column, None)
        return rows

    def remove(self, names: Collection[str]) -> None:
        """Take rows out, until they are next written."""
        if not self.path.is_file():
            return
        if not self._has_state:
            self._set_aside(self.path.read_bytes(), "has rows that no longer hold")
            self.path.unlink()
            return
        rows = self.earlier_rows(self._edits.fixed)
        rows = {name: cells for name, cells in rows.items() if name not in names}
        for cells in rows.values():
            for column in self._edits.fixed:
                if str(cells.get(column)).startswith("-"):  # as text, it would get an apostrophe
                    cells[column] = _number(cells[column]) or cells[column]
        self.write(rows, self._edits.fixed)

    def write(self, rows: Mapping[str, Cells], fixed: Sequence[str]) -> Rows:
        """Write the rows, and return them as people have changed them.

        The `fixed` columns come first, and are Lobule's alone to fill in.
        """
        if not self._optional:
            self.check()
        shown = self._is_ours()
        self._written.parent.mkdir(parents=True, exist_ok=True)
        content = _content(self.path)
        # To delete the table is to start afresh.
        edits = {name: dict(cells) for name, cells in self._edits.cells.items() if content}
        unchanged = (b"", _content(self._written), _content(self._pending))
        if shown and (content not in unchanged or not self._has_state):
            self._take_edits(content, rows, fixed, edits)
        merged = {name: self._merge(name, cells, edits) for name, cells in rows.items()}
        self._save(_Edits(fixed=list(fixed), cells={n: c for n, c in edits.items() if c}))

        first = self._header if self._key in self._header else [self._key]
        columns = _columns([*first, *fixed], merged)
        lines = ({self._key: name} | cells for name, cells in merged.items())
        if content == _content(self._pending) != b"":  # the last write was cut short
            self._pending.replace(self._written)
        write_table(self._pending, columns, (map(line.get, columns) for line in lines))
        if shown and _content(self._pending) != content:
            shutil.copyfile(self._pending, finished := self._pending.with_suffix(".whole"))
            finished.replace(self.path)
        self._pending.replace(self._written)
        return merged

    def _is_ours(self) -> bool:
        if not self.path.is_file():
            return not self.path.exists()
        if self._written.exists() and not self._optional:
            return True
        with self.path.open("rb") as file:
            first_line = file.readline(2**16).decode("utf-8", "ignore").replace("\0", "")
        columns = {column.strip('\ufeff"') for column in re.split("[,;\t\r\n]", first_line)}
        return not first_line or {self._key, *self._header} <= columns

    def _take_edits(
        self,
        content: bytes,
        rows: Mapping[str, Cells],
        fixed: Collection[str],
        edits: Changes,
    ) -> None:
        found, whole = _parse(content, self._key)
        fixed = set(fixed) | set(self._edits.fixed)
        written, _ = _parse(_content(self._written) if self._has_state else b"", self._key)
        known = {*rows, *written, *edits}
        by_number: dict[float | None, list[str]] = {}
        for name in known - found.keys():
            by_number.setdefault(_number(name), []).append(name)
        for name, cells in found.items():
            if name not in known:
                # A spreadsheet turns 007 into 7.
                meant = by_number.pop(_number(name), []) if _number(name) is not None else []
                if len(meant) != 1:
                    whole = False
                    continue
                [name] = meant
            before, edited = written.get(name, {}), edits.setdefault(name, {})
            for column in before.keys() - cells.keys():
                edited.pop(column, None)
            for column, cell in cells.items():
                if column in fixed:
                    ours = (before.get(column), rows.get(name, {}).get(column))
                    whole &= any(_is_same(cell, value, _ROUNDING) for value in ours)
                elif not _is_same(cell, before.get(column)):
                    edited[column] = str(cell)
                elif column not in before:
                    edited.setdefault(column, None)
        if not whole:
            self._set_aside(
                content,
                "has changes that cannot be kept (they can in 'CSV UTF-8', with a header over each "
                "column and Lobule's own cells as they were)",
            )

    def _set_aside(self, content: bytes, fault: str) -> None:
        copy = free_path(self.path.parent, f"{self.path.stem}.changed-", self.path.suffix)
        with replacing_file(copy) as partial:
            partial.write_bytes(content)
        _log.warning("%s %s, so it was set aside as %s.", self.path, fault, copy)

    def _merge(self, name: str, cells: Cells, edits: Changes) -> Cells:
        edited = edits.get(name, {})
        if not edited:
            return cells
        spellings = {_name_key(column): column for column in cells}
        merged = dict(cells)
        for typed, cell in list(edited.items()):
            column = spellings.get(_name_key(typed), typed)
            if cells.get(column) in (None, ""):
                merged[column] = cell
            elif cell is None or _is_same(cell, cells[column]):
                del edited[typed]
            else:
                merged[column] = cell
                self._name_conflict(f"The {column} of {name} is {cell!r}", cells[column])
        return merged

    def _name_conflict(self, edit: str, given: object) -> None:
        if edit not in self._conflicts:
            self._conflicts.add(edit)
            if len(self._conflicts) <= _CONFLICTS_NAMED:
                remedy = "The edit is kept there; correct one or the other."
                _log.warning("%s in %s, but %r in the input. %s", edit, self.path, given, remedy)
            elif len(self._conflicts) == _CONFLICTS_NAMED + 1:
                _log.warning("More cells of %s differ from the input.", self.path)

    def _save(self, edits: _Edits) -> None:
        if edits != self._edits or not self._has_state:
            with replacing_file(self._edits_file) as partial:
                _EDITS.write(partial, edits)
        self._edits, self._has_state = edits, True


def _columns(first: Sequence[str], rows: Rows) -> list[str]:
    """Every column once. Rows that spell one in another way are given its first spelling."""
    spellings = {_name_key(column): column for column in first}
    columns = set(first)
    for name, cells in rows.items():
        if not cells.keys() <= columns:
            rows[name] = {spellings.setdefault(_name_key(c), c): v for c, v in cells.items()}
            columns = set(spellings.values())
    return list(spellings.values())


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _parse(content: bytes, key: str) -> tuple[Rows, bool]:
    """The rows, and whether they hold all that the file does.

    `read_table` would not tell: it strips cells, and passes over titles and unnamed columns.
    """
    if not content:
        return {}, True
    try:
        text = content.decode("utf-8-sig")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    except (ValueError, csv.Error):
        return {}, False
    header = [unguarded(column) for column in header]
    named = [_name_key(column) for column in header if column.strip()]
    if key not in header or len(set(named)) < len(named):
        return {}, False
    rows: Rows = {}
    whole = True
    for line in filter(any, lines):
        line += [""] * (len(header) - len(line))
        pairs = zip(header, map(unguarded, line), strict=False)
        cells: Cells = {column: cell for column, cell in pairs if column.strip()}
        whole &= sum(map(bool, cells.values())) == sum(map(bool, line))
        name = str(cells.pop(key))
        whole &= name not in rows
        rows.setdefault(name, cells)
    return rows, whole


def _number(cell: object) -> float | None:
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return None


def _is_same(cell: object, value: object, tolerance: float = 0) -> bool:
    if cell == ("" if value is None else str(value)):
        return True
    one, other = _number(cell), _number(value)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=tolerance)
