"""Labelled cases, read from a table of features."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.cafe.arrays import Flags, Indices, Values
from lobule.cafe.extractors import UNNAMED, extractors_of, may_be_same
from lobule.cafe.lesions import by_severity
from lobule.tables import Table, TableError, match_columns, name_key, read_table, tell_columns

Texts = NDArray[np.str_]

_IDS = ("case", "case id", "slide", "slide id", "id", "sample", "sample id")
_LABELS = (("label", "class"), ("diagnosis", "grade"))
_PATIENTS = ("patient", "patient id")
_GROUPINGS = ("patient", "site", "fold", "split")  # also under headers that nearly match
_OTHERS = ("hospital", "extractor", "mpp", "annotations", "x", "unnamed: 0")
_NOT_FEATURES = (*_IDS, *_LABELS[0], *_LABELS[1], *_PATIENTS, *_GROUPINGS, *_OTHERS)
_NUCLEAR = re.compile("mean|sd")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Cases:
    """Each array has a row for each case. A site, fold or split that is not given is ''."""

    source: Path
    features: tuple[str, ...]
    labels: tuple[str, str]  # the graver is second, and is called positive
    extractor: str
    values: Values
    positive: Flags
    ids: Texts
    numbers: Indices  # each case's place in the table, counting from 1
    patients: Texts  # a case without one is its own, which it shares only with exact copies
    sites: Texts
    folds: Texts
    splits: Texts
    notes: tuple[str, ...] = ()  # what of the table was left out

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, rows: Flags | slice) -> "Cases":
        arrays: dict[str, Any] = {
            name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        return replace(self, **{name: array[rows] for name, array in arrays.items()})

    def require(self, least: int, purpose: str) -> None:
        """Raise a TableError unless each label has at least this many patients."""
        counts = [len(set(self.patients[self.positive == side])) for side in (False, True)]
        if min(counts) < least:
            raise TableError(
                f"{self.source} has too few cases {purpose}: {counts[0]} of {self.labels[0]!r} and "
                f"{counts[1]} of {self.labels[1]!r}, counting each patient once. "
                f"Each label needs at least {least}."
            )

    def check_apart(self, parts: Texts, what: str) -> None:
        """Raise a TableError if a patient, or a copy of a case, is in two of the parts."""
        for owners in (self.patients, [fingerprint(row) for row in self.values]):
            first: dict[str, int] = {}
            for row in np.flatnonzero(parts != ""):
                earlier = first.setdefault(owners[row], int(row))
                if parts[earlier] != parts[row]:
                    raise TableError(
                        f"{self.source}: cases '{self.ids[earlier]}' and '{self.ids[row]}' are of "
                        f"one patient, or have the same features, but are in different {what} "
                        f"('{parts[earlier]}' and '{parts[row]}'). Keep each patient in one."
                    )

    def digests(self) -> list[set[str]]:
        """For each case, digests by which it, or its patient at that site, can be known again."""
        return [
            {fingerprint(row), _digest(f"{site}\n{patient}")}
            for row, site, patient in zip(self.values, self.sites, self.patients, strict=True)
        ]


def fingerprint(row: Values) -> str:
    return _digest(" ".join(f"{value:.6g}" for value in row + 0.0))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8")).hexdigest()[:12]


def read_feature_table(path: str | Path, expect: Sequence[str] = ()) -> Table:
    table = read_table(path, [*_NOT_FEATURES, "Mean_Area", "SD_Area", *expect]).without_totals()
    if not len(table):
        raise TableError(f"{table.path} has a header but no cases. Add a row for each case.")
    return table


def tell_feature_columns(table: Table, features: Sequence[str], taken: Mapping[str, str]) -> None:
    """Log the columns that were taken beside the features, with that of the ids."""
    ids = {"case": column} if (column := _id_column(table)) else {}
    tell_columns(table, {**ids, **taken}, features)


def _id_column(table: Table) -> str | None:
    return table.find(*_IDS, *_PATIENTS)


def case_ids(table: Table) -> list[str]:
    """From an id column, else R's row names, else the cases' order, counting from 1."""
    column = _id_column(table)
    given = [table.text(row, column) for row in range(len(table))] if column else table.row_names
    return [text or str(row + 1) for row, text in enumerate(given or [""] * len(table))]


def read_cases(
    path: str | Path,
    labels: Sequence[str] | None = None,
    *,
    label_column: str | None = None,
    features: Sequence[str] | None = None,
    strict: bool = False,
) -> Cases:
    """Read labelled cases. Raises TableError.

    `labels` names the milder and the graver label. Rows with any other are left out or, if
    `strict`, are an error. Without `labels`, the table must have exactly two.
    """
    table = read_feature_table(path, [*(features or ()), *filter(None, [label_column])])
    column = label_column or _label_column(table)
    table.require([column])
    taken = {"label": table.find(column) or column} | match_columns(table, _GROUPINGS)
    texts = [_label(table, row, column) for row in range(len(table))]
    pair = _named_pair(labels) if labels else _found_pair(table, column, texts)
    keys = [name_key(label) for label in pair]
    others = [row for row, text in enumerate(texts) if name_key(text) not in keys]
    if others and strict:
        raise TableError(
            f"{table.where(others[0], column)}: {texts[others[0]]!r} is neither {pair[0]!r} nor "
            f"{pair[1]!r}. Use the model's labels, or remove the row."
        )
    kept = sorted(set(range(len(table))).difference(others))
    ids, table = case_ids(table), table.subset(kept)
    notes = [f"Left out {len(others)} rows with other labels."] if others else []
    if features is None:
        features, unused = _feature_columns(table, taken.values())
        notes += [f"Not used as features: {', '.join(unused)}."] if unused else []
    values = _measurements(table, features)
    tell_feature_columns(table, features, taken)
    patients = zip(_column(table, taken.get("patient")), values, strict=True)
    folds = [fold.removesuffix(".0") for fold in _column(table, taken.get("fold"))]
    return Cases(
        source=table.path,
        features=tuple(features),
        labels=pair,
        extractor=_extractor(table, features, values),
        values=values,
        positive=np.array([name_key(texts[row]) == keys[1] for row in kept], bool),
        ids=np.array([ids[row][:_LONGEST_NAME] for row in kept], str),
        numbers=np.array(kept, np.intp) + 1,
        patients=np.array([patient or fingerprint(row) for patient, row in patients], str),
        sites=np.array(_column(table, taken.get("site")), str),
        folds=np.array(folds, str),
        splits=np.array(_column(table, taken.get("split")), str),
        notes=tuple(notes),
    )


def _tidy(text: str) -> str:
    return " ".join(text.casefold().split())[:_LONGEST_NAME]


def _column(table: Table, column: str | None) -> list[str]:
    if column is None:
        return [""] * len(table)
    return [_tidy(table.optional(row, column) or "") for row in range(len(table))]


def _label_column(table: Table) -> str:
    for names in _LABELS:
        found = [column for name in names if (column := table.find(name))]
        if len(found) > 1:
            raise TableError(
                f"{table.path} has both {found[0]!r} and {found[1]!r}. "
                "Say which holds the labels with --label-column."
            )
        if found:
            return found[0]
    raise TableError(
        f"{table.path} has no label column. Call it 'label' or 'Class', "
        "or name it with --label-column."
    )


def _label(table: Table, row: int, column: str) -> str:
    if text := table.optional(row, column):
        return _tidy(text)
    raise TableError(
        f"{table.where(row, column)}: the label is missing. Fill it in, or remove the row."
    )


def _named_pair(labels: Sequence[str]) -> tuple[str, str]:
    if len(labels) != 2 or name_key(labels[0]) == name_key(labels[1]):
        raise TableError("Name two different labels: the milder, then the graver.")
    return _tidy(labels[0]), _tidy(labels[1])


def _found_pair(table: Table, column: str, texts: list[str]) -> tuple[str, str]:
    # Of several spellings, the commonest is kept.
    spellings = {name_key(text): text for text, _ in reversed(Counter(texts).most_common())}
    found = by_severity(spellings.values())
    if len(found) == 1:
        raise TableError(
            f"{table.path} has only one class, {found[0]!r}, in column {column!r}. "
            "A model needs cases of two."
        )
    if len(found) > 2:
        listed = ", ".join(
            f"{label!r} (row {_first_row(table, texts, label)})" for label in found[:6]
        )
        raise TableError(
            f"{table.path} has {len(found)} labels in column {column!r}, among them {listed}. "
            "Correct any that is misspelt, or choose two with --labels MILDER GRAVER."
        )
    return found[0], found[1]


def _first_row(table: Table, texts: list[str], label: str) -> int:
    return table.row_numbers[texts.index(label)]


def _feature_columns(table: Table, taken: Collection[str]) -> tuple[list[str], list[str]]:
    """The features, in an order of their own so that the table's has no effect, and the rest."""
    reserved = set(map(name_key, [*_NOT_FEATURES, *taken]))
    others = [column for column in table.columns if name_key(column) not in reserved]
    features = [column for column in others if _NUCLEAR.match(name_key(column))]
    # Beside nuclear features, an age or a follow-up would only leak the answer.
    if 2 * len(features) <= len(others):
        features = [column for column in others if table.is_numeric(column)]
    if len(table) and not features:
        raise TableError(f"{table.path} has no feature columns. Make them with `lobule nuclei`.")
    return sorted(features, key=name_key), sorted(set(others).difference(features))


def _measurements(table: Table, features: Sequence[str]) -> Values:
    values = table.numbers(features)
    too_large = np.argwhere(np.abs(values) > 1e100)  # their squares would overflow
    if len(too_large):
        row, column = too_large[0]
        raise TableError(
            f"{table.where(row, features[column])}: {values[row, column]:g} is too large to be a "
            "measurement. Correct the cell."
        )
    return values


def _extractor(table: Table, features: Sequence[str], values: Values) -> str:
    stated = [table.optional(row, "extractor") for row in range(len(table))]
    found = extractors_of(features, values, stated)
    named = next((extractor for extractor in found if extractor != UNNAMED), UNNAMED)
    for row, extractor in enumerate(found):
        if not may_be_same(extractor, named):
            raise TableError(
                f"{table.where(row)} was measured by the extractor {extractor!r}, and others by "
                f"{named!r}. Their values cannot be mixed: measure every case with one."
            )
    return named
