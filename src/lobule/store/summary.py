"""The two listings of every output folder: `cohort.csv`, of its inputs, and `summary.csv`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from lobule.cohorts import CohortRow
from lobule.store.formats import printable
from lobule.store.listings import Listing, Rows
from lobule.store.receipts import DIAGNOSE, Cells, Receipt
from lobule.tables import name_key

FACTS = ("label", "patient", "site", "fold")
_COHORT_HEADER = ("slide", "id", *FACTS, "mpp")
_AS_RUN = ("slide", "id", "mpp")

Receipts = Mapping[str, Mapping[str, Receipt]]  # by id, then by command


def cohort_listing(out: Path) -> Listing:
    return Listing(out / "cohort.csv", "id", _COHORT_HEADER, optional=True)


def list_cohort(listing: Listing, rows: Sequence[CohortRow], good: Receipts) -> Rows:
    """Add the inputs to cohort.csv, and return what it says of each slide, by id.

    An id that has `good` receipts is known to be the same slide under any path.
    """
    listed = listing.earlier_rows(_AS_RUN)
    if listed.keys() <= {row.id for row in rows}:  # in the order of a run that was never stopped
        listed = {row.id: listed.get(row.id, {}) for row in rows}
    for row in rows:
        earlier, path = listed.get(row.id, {}), printable(str(row.slide))
        receipts = good.get(row.id, {}).values()
        if not receipts and earlier.get("slide") != path:
            earlier = {}
        # Read back as an input, a scale that was given for all slides would overrule a scanner's.
        is_its_own = not row.mpp_is_fallback or any(one.mpp == row.mpp for one in receipts)
        listed[row.id] = (
            earlier | _given(row) | {"slide": path, "mpp": row.mpp if is_its_own else None}
        )
    return listing.write(listed, _AS_RUN)


def _given(row: CohortRow) -> Cells:
    """What the input says. A column that it lacks stays as it was."""
    taken = set(row.headers.values())
    cells: Cells = {column: cell for column, cell in row.columns.items() if column not in taken}
    facts = {name: getattr(row, name) for name in (*FACTS, "case", "annotations")}
    facts["label"] = row.column("label") or row.label
    facts["annotations"] = row.annotations and printable(str(row.annotations))
    return {n: fact for n, fact in facts.items() if n in row.headers or fact is not None} | cells


def travelling(cohort: Rows, beside: Collection[str]) -> Rows:
    """The cohort's cells that go with a slide into another listing, which has `beside` already."""
    filled = {c: None for cells in cohort.values() for c, v in cells.items() if v not in ("", None)}
    taken = set(map(name_key, beside))
    renamed = {
        column: f"cohort_{column}" if name_key(column) in taken else column
        for column in filled
        if column not in (*_AS_RUN, "annotations")
    }
    return {
        name: {new: cells.get(column) for column, new in renamed.items()}
        for name, cells in cohort.items()
    }


def summary_of(results: Mapping[str, Mapping[str, Cells]], cohort: Rows) -> tuple[Rows, list[str]]:
    """The rows of summary.csv and its fixed columns, from each slide's cells by command.

    `status` and `reason` are the diagnosis's in a folder that holds any. The columns of other
    commands then start with their names.
    """
    found: dict[str, dict[str, None]] = {}
    for by_command in results.values():
        for command, cells in by_command.items():
            found.setdefault(command, {}).update(dict.fromkeys(cells))
    commands = sorted(found, key=lambda command: (command != DIAGNOSE, command))
    headers = {
        (command, column): column if command in (commands[0], column) else f"{command}_{column}"
        for command in commands
        for column in found[command]
    }
    fixed = list(headers.values()) or ["status", "reason"]
    carried = travelling(cohort, fixed)
    rows = {}
    for name in dict.fromkeys([*cohort, *results]):
        if results.get(name):
            rows[name] = carried.get(name, {}) | {
                headers[command, column]: cell
                for command, cells in results[name].items()
                for column, cell in cells.items()
            }
    return rows, fixed
