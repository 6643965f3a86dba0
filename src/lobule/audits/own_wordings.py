"""What a laboratory's own wordings mean: `wordings.csv`, which Lobule lists and the user fills."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lobule.audits.grouping import text_key
from lobule.audits.terms import INVASIVE, Reported
from lobule.audits.wording import understand
from lobule.errors import LobuleError
from lobule.tables import read_table, write_table

WORDINGS = "wordings.csv"
_COLUMNS = ("report", "means", "cases")
MEANINGS = "normal, benign, B3, a B3 lesion such as ADH, B4, DCIS, invasive or malignant"


class Wordings:
    """The usual wordings, and the user's own, which win. Raises LobuleError for a bad meaning."""

    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        self._own: dict[str, Reported] = {}
        for report, means in (own or {}).items():
            meaning = understand(means)
            if meaning is None:
                raise LobuleError(f"{report[:60]!r} cannot mean {means[:60]!r}. Give {MEANINGS}.")
            self._own[text_key(report)] = meaning

    def meaning(self, report: str) -> Reported | None:
        return self._own.get(text_key(report)) or understand(report)

    def gravest(self, reports: Sequence[str]) -> Reported | None:
        """What a case's reports say together. One that is unknown might be the gravest."""
        meanings = [self.meaning(report) for report in reports]
        known = [meaning for meaning in meanings if meaning]
        if INVASIVE in known:
            return INVASIVE
        if not known or len(known) < len(meanings):
            return None
        return max(known, key=lambda meaning: (meaning.gravity, bool(meaning.lesion)))


def read_wordings(path: Path) -> dict[str, str]:
    """The meanings that are filled in, by report. Raises LobuleError for a faulty table."""
    own = {row["report"]: row["means"] for row in _rows(path) if row["means"]}
    try:
        Wordings(own)
    except LobuleError as error:
        raise LobuleError(f"{path}: {error}") from None
    return own


def update_wordings(path: Path, own: Mapping[str, str], unknown: Mapping[str, int]) -> None:
    """Add the meanings that were given, and list the unknown reports. What the user wrote stays."""
    earlier = _rows(path) if path.exists() else []
    columns = list(earlier[0]) if earlier else list(_COLUMNS)
    annotated = [name for name in columns if name not in ("report", "cases")]
    rows = [row | {"cases": ""} for row in earlier if any(row[name] for name in annotated)]
    by_key = {text_key(row["report"]): row for row in rows}
    changes = [(report, "means", means) for report, means in own.items()]
    changes += [(report, "cases", str(count)) for report, count in unknown.items()]
    for report, column, cell in changes:
        if text_key(report) not in by_key:
            rows.append(dict.fromkeys(columns, "") | {"report": report})
            by_key[text_key(report)] = rows[-1]
        by_key[text_key(report)][column] = cell
    if not rows:
        path.unlink(missing_ok=True)
    elif rows != earlier:
        write_table(path, columns, (row.values() for row in rows))


def _rows(path: Path) -> list[dict[str, str]]:
    """Our three columns first, under our own spelling, then any that the user added."""
    table = read_table(path, expect=_COLUMNS)
    table.require(_COLUMNS[:2])
    ours = {table.find(name): name for name in _COLUMNS}
    blank = dict.fromkeys(_COLUMNS, "")
    return [
        blank | {ours.get(header, header): cell for header, cell in table.record(row).items()}
        for row in range(len(table))
    ]
