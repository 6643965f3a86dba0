"""Numbers with decimal points or decimal commas, never guessing between the two."""

import re
from collections.abc import Iterable
from functools import cached_property

_PLAIN = re.compile(r"[+-]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}([., '’\u00a0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII
)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)


def looks_numeric(text: str) -> bool:
    text = text.replace("−", "-")
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


class NumberReader:
    """Reads the numbers of some columns; their other cells settle what 1,234 or 1.234 means."""

    def __init__(self, cells: Iterable[str], commas_likely: bool) -> None:
        self._cells = cells
        self._likely_decimals = ".," if commas_likely else "."

    def read(self, text: str) -> float:
        """Raises ValueError, with the cause and the remedy."""
        text = text.replace("−", "-")
        either = _EITHER.fullmatch(text)
        if either and self._groups_thousands(either[1], text):
            return float(text.replace(either[1], ""))
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        raise ValueError(f"{text[:40]!r} is not a number. Correct the cell")

    def _groups_thousands(self, mark: str, text: str) -> bool:
        decimal, grouping = self._marks
        if (mark in decimal) != (mark in grouping):
            return mark in grouping
        if not decimal and mark in self._likely_decimals:
            return False
        raise ValueError(
            f"{text!r} could mean {text.replace(',', '.')} or {text.replace(mark, '')}. "
            "Use one decimal mark throughout, and no thousands separator"
        )

    @cached_property
    def _marks(self) -> tuple[set[str], set[str]]:
        """The marks that the unambiguous cells use for decimals, and for thousands."""
        decimal, grouping = set(), set()
        for cell in self._cells:
            if _EITHER.fullmatch(text := cell.replace("−", "-")):
                continue
            if plain := _PLAIN.fullmatch(text):
                decimal.add(plain[1] or plain[2])
            elif grouped := _GROUPED.fullmatch(text):
                grouping.add(grouped[1])
                decimal.add(grouped[2])
        return set(filter(None, decimal)), grouping
