"""Which cases train and which test, by site or as the user states."""

import re
from typing import NamedTuple

import numpy as np

from lobule.cafe.arrays import Flags
from lobule.cafe.cases import Cases
from lobule.tables import TableError, name_key

_SIDES = {"train": True, "training": True, "test": False, "testing": False, "validation": False}


class Split(NamedTuple):
    training: Flags  # the rest are tested
    description: str


def find_split(cases: Cases, site: str | None, rows: str | None) -> Split | None:
    """An option wins over a `split` column, and that over a `site` column."""
    if site and rows:
        raise TableError("Give either --train-site or --train-rows, not both.")
    if rows:
        split = _by_rows(cases, rows)
    elif not site and any(cases.splits):
        split = _by_column(cases)
    elif site or len(set(cases.sites)) > 1:
        split = _by_site(cases, site)
    else:
        return None
    cases.check_apart(np.where(split.training, "training", "test"), "sets")
    return split


def _by_rows(cases: Cases, rows: str) -> Split:
    if not (ends := re.fullmatch(r"\s*(\d{1,9})\s*[-–:]\s*(\d{1,9})\s*", rows)):
        raise TableError(
            f"--train-rows takes the first and last case, such as 1-116, not {rows!r}."
        )
    first, last = int(ends[1]), int(ends[2])
    return Split((cases.numbers >= first) & (cases.numbers <= last), f"cases {first} to {last}")


def _by_column(cases: Cases) -> Split:
    for case, side in zip(cases.ids, cases.splits, strict=True):
        if side not in _SIDES:
            raise TableError(
                f"{cases.source}: case '{case}' has '{side}' in column 'split'. "
                "Write train or test."
            )
    return Split(np.array([_SIDES[side] for side in cases.splits]), "the cases marked train")


def _by_site(cases: Cases, site: str | None) -> Split:
    keys = np.array([name_key(name) for name in cases.sites])
    if not all(keys):
        raise TableError(
            f"{cases.source}: case '{cases.ids[keys == ''][0]}' has no site. "
            "Fill in a 'site' column, or state the split with --train-rows."
        )
    names, counts = np.unique(keys, return_counts=True)
    training = keys == (name_key(site) if site else names[counts.argmax()])
    if not training.any():
        known = ", ".join(np.unique(cases.sites)[:10])
        raise TableError(f"{cases.source} has no site {site!r}. Choose one of {known}.")
    return Split(training, f"site '{cases.sites[training][0]}'")
