"""What readers said, in OUT/reviews.sqlite. Entries are only ever added: they are the history."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

from lobule.errors import LobuleError
from lobule.labels import Diagnosis

FILE_NAME = "reviews.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"Lobu", "big")
_SCHEMA = (
    """CREATE TABLE reviews (
        number INTEGER PRIMARY KEY,
        time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
        slide TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        reader TEXT NOT NULL,
        diagnosis TEXT CHECK (diagnosis IN ('normal', 'benign', 'dcis', 'invasive')),
        note TEXT NOT NULL,
        lesion TEXT NOT NULL,
        outline TEXT NOT NULL,
        blind INTEGER NOT NULL,
        model_diagnosis TEXT,
        model_hash TEXT NOT NULL
    )""",
    "CREATE INDEX reviews_of_slide ON reviews (slide, fingerprint)",
    "CREATE TABLE places (fingerprint TEXT PRIMARY KEY, path TEXT NOT NULL)",
    "CREATE TABLE blind_readers (reader TEXT PRIMARY KEY)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

# An id alone is not enough: a later run may give it to another patient's slide.
SlideKey = tuple[str, str]  # the id and the fingerprint


class Outcome(NamedTuple):
    stored: bool
    number: int  # of the last entry on the same subject, whoever wrote it


@dataclass(frozen=True)
class Review:
    """One reader's word on a slide or on one of its lesions. No diagnosis withdraws the last."""

    slide: str
    fingerprint: str
    reader: str
    diagnosis: Diagnosis | None
    note: str = ""
    lesion: str = ""  # the lesion's key; empty for the whole slide
    outline: str = ""  # WKT in full-resolution pixels, kept because a new run draws new lesions
    blind: bool = False
    model_diagnosis: Diagnosis | None = None
    model_hash: str = ""
    number: int = 0  # this and the time are given by the store
    time: str = ""


_GIVEN = [field.name for field in fields(Review) if field.name not in ("number", "time")]


def current(history: Iterable[Review]) -> dict[tuple[str, str], Review]:
    """From one slide's history, the last entry for each reader and lesion."""
    return {(review.reader, review.lesion): review for review in history}


class Reviews:
    """The store. Each call is one transaction, so threads and processes may share the file."""

    def __init__(self, out: Path) -> None:
        self.path = out / FILE_NAME

    def add(self, review: Review, after: int) -> Outcome:
        """Stores nothing unless `after` numbers the entry that this one replaces (0: none).

        That keeps one tab from overwriting, unseen, what was saved in another.
        """
        values = asdict(review)
        with self._writing() as database:
            (last,) = database.execute(
                "SELECT coalesce(max(number), 0) FROM reviews WHERE slide = :slide AND "
                "fingerprint = :fingerprint AND reader = :reader AND lesion = :lesion",
                values,
            ).fetchone()
            if last != after:
                return Outcome(False, last)
            added = database.execute(
                f"INSERT INTO reviews ({', '.join(_GIVEN)}) VALUES (:{', :'.join(_GIVEN)})", values
            )
            return Outcome(True, added.lastrowid or 0)

    def history(self, key: SlideKey) -> list[Review]:
        """Every entry about a slide, oldest first."""
        rows = self._select(
            "SELECT * FROM reviews WHERE slide = ? AND fingerprint = ? ORDER BY number", *key
        )
        return [Review(**{**row, "blind": bool(row["blind"])}) for row in map(dict, rows)]

    def slides(self) -> list[SlideKey]:
        """The slides that have a history."""
        rows = self._select("SELECT DISTINCT slide, fingerprint FROM reviews ORDER BY slide")
        return [(slide, fingerprint) for slide, fingerprint in rows]

    def diagnoses(self, reader: str) -> dict[SlideKey, Diagnosis | None]:
        """The slides that a reader has ever diagnosed, with their word now (None: withdrawn)."""
        # SQLite takes a bare column from the row that holds the max().
        rows = self._select(
            "SELECT slide, fingerprint, diagnosis, max(number) FROM reviews "
            "WHERE reader = ? AND lesion = '' GROUP BY slide, fingerprint HAVING count(diagnosis)",
            reader,
        )
        return {(slide, fingerprint): diagnosis for slide, fingerprint, diagnosis, _ in rows}

    def last_number(self) -> int:
        rows = self._select("SELECT coalesce(max(number), 0) FROM reviews")
        return int(rows[0][0]) if rows else 0

    def places(self) -> dict[str, Path]:
        """Where slides that moved were found, by fingerprint."""
        return {key: Path(path) for key, path in self._select("SELECT * FROM places")}

    def add_places(self, places: dict[str, Path]) -> None:
        with self._writing() as database:
            rows = [(fingerprint, str(path)) for fingerprint, path in places.items()]
            database.executemany("INSERT OR REPLACE INTO places VALUES (?, ?)", rows)

    def is_blind(self, reader: str) -> bool:
        return bool(self._select("SELECT * FROM blind_readers WHERE reader = ?", reader))

    def set_blind(self, reader: str, blind: bool) -> None:
        with self._writing() as database:
            database.execute("DELETE FROM blind_readers WHERE reader = ?", (reader,))
            if blind:
                database.execute("INSERT INTO blind_readers VALUES (?)", (reader,))

    def _select(self, query: str, *values: str) -> list[sqlite3.Row]:
        if not self.path.exists():  # only a write makes the file, so a read-only OUT still opens
            return []
        with self._connected() as database:
            database.execute("BEGIN")
            return database.execute(query, values).fetchall() if self._is_set_up(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            if not self._is_set_up(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # The default rollback journal, not WAL: OUT is often on a network drive.
        try:
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.DatabaseError as error:
            raise LobuleError(
                f"The reviews in {self.path} cannot be used ({error}). Check that the folder is "
                "writable; if the file is damaged, restore it from a backup or move it away."
            ) from error

    def _is_set_up(self, database: sqlite3.Connection) -> bool:
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return False
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise LobuleError(f"{self.path} does not hold Lobule's reviews. Move it away.")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise LobuleError(
                f"{self.path} has format version {version}, from a newer Lobule; this one reads "
                f"version {FORMAT_VERSION}. Upgrade Lobule."
            )
        return True
