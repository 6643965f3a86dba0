"""How large a table may be. Anything larger is refused before it fills the memory."""

from pathlib import Path

from lobule.tables.table import TableError

LIMITS = {"bytes": 200_000_000, "rows": 1_048_576, "columns": 16_384, "cells": 10_000_000}


def check_size(path: Path, **sizes: int) -> None:
    for unit, size in sizes.items():
        if size > LIMITS[unit]:
            raise TableError(
                f"{path} holds more than the {LIMITS[unit]:,} {unit} that a table may have. "
                "Split it into smaller tables."
            )
