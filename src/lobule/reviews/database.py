"""OUT/reviews.sqlite. Reviews are only ever added: they are the history."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import NamedTuple

from lobule.errors import LobuleError
from lobule.reviews.history import History, Review, reader_key
from lobule.store.formats import check_version

FILE_NAME = "reviews.sqlite"
_APPLICATION_ID = int.from_bytes(b"Lobu", "big")

_REVIEWS = """CREATE TABLE reviews (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    slide TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    reader TEXT NOT NULL,
    diagnosis TEXT CHECK (diagnosis IN ('normal', 'benign', 'b3', 'more_work', 'dcis', 'invasive')),
    note TEXT NOT NULL,
    lesion TEXT NOT NULL,
    outline TEXT NOT NULL,
    blind INTEGER NOT NULL,
    model_diagnosis TEXT,
    model_hash TEXT NOT NULL,
    of_case INTEGER NOT NULL
)"""
_INDEX = "CREATE INDEX reviews_of_slide ON reviews (slide, fingerprint)"
_SHOWN = "CREATE TABLE shown (reader TEXT, fingerprint TEXT, PRIMARY KEY (reader, fingerprint))"
_SCHEMA = (
    *(_REVIEWS, _INDEX, _SHOWN),
    "CREATE TABLE places (fingerprint TEXT PRIMARY KEY, path TEXT NOT NULL)",
    "CREATE TABLE blind_readers (reader TEXT PRIMARY KEY)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FROM_VERSION_1 = (
    "ALTER TABLE reviews RENAME TO earlier",
    _REVIEWS,
    "INSERT INTO reviews SELECT *, 0 FROM earlier",
    "DROP TABLE earlier",
    *(_INDEX, _SHOWN),
    "UPDATE OR REPLACE blind_readers SET reader = reader_key(reader)",
    # Version 1 did not record who had looked, but an answer revealed the result.
    "INSERT INTO shown SELECT DISTINCT reader_key(reader), fingerprint FROM reviews "
    "WHERE diagnosis NOTNULL OR NOT blind",
    # It also took `ana` for another reader than `Ana`, and let her answer "blind" again.
    "UPDATE reviews SET blind = 0 WHERE blind AND EXISTS (SELECT * FROM reviews AS seen WHERE "
    "(seen.slide, seen.fingerprint) = (reviews.slide, reviews.fingerprint) AND seen.number < "
    "reviews.number AND reader_key(seen.reader) = reader_key(reviews.reader) AND "
    "(seen.diagnosis NOTNULL OR NOT seen.blind))",
)
_MIGRATIONS = (_FROM_VERSION_1,)
FORMAT_VERSION = len(_MIGRATIONS) + 1
_GIVEN = [field.name for field in fields(Review) if field.name not in ("number", "time")]


class Outcome(NamedTuple):
    stored: bool
    number: int  # of the last entry on the same subject, whoever wrote it


class Reviews:
    """Each call is one transaction, so threads and processes may share the file.

    Every method raises LobuleError if the file is damaged, another program's or of a newer format.
    """

    def __init__(self, out: Path) -> None:
        self.path = out / FILE_NAME
        self._history = History()

    def add(self, review: Review, after: int) -> Outcome:
        """Stores nothing unless `after` numbers the entry that this one replaces (0: none).

        That keeps one tab from overwriting, unseen, what was saved in another.
        """
        values = asdict(review)
        with self._writing() as database:
            (last,) = database.execute(
                "SELECT coalesce(max(number), 0) FROM reviews WHERE slide = :slide AND "
                "of_case = :of_case AND (of_case OR fingerprint = :fingerprint) AND "
                "reader_key(reader) = reader_key(:reader) AND lesion = :lesion",
                values,
            ).fetchone()
            if last != after:
                return Outcome(False, last)
            added = database.execute(
                f"INSERT INTO reviews ({', '.join(_GIVEN)}) VALUES (:{', :'.join(_GIVEN)})", values
            )
            return Outcome(True, added.lastrowid or 0)

    def history(self) -> History:
        """Every review so far. They are read again only when there is a new one."""
        newest = self._select("SELECT coalesce(max(number), 0) FROM reviews")
        if (newest[0][0] if newest else 0) != self._history.last_number:
            reviews = []
            for row in map(dict, self._select("SELECT * FROM reviews ORDER BY number")):
                row.update(blind=bool(row["blind"]), of_case=bool(row["of_case"]))
                reviews.append(Review(**row))
            self._history = History(reviews)
        return self._history

    def shown_to(self, reader: str) -> set[str]:
        """The fingerprints of the slides whose result or report a reader has ever been shown."""
        rows = self._select("SELECT fingerprint FROM shown WHERE reader = ?", reader_key(reader))
        return {fingerprint for (fingerprint,) in rows}

    def add_shown(self, reader: str, fingerprints: Collection[str]) -> None:
        """Does nothing in a read-only folder, which can take no answers either."""
        writable = all(os.access(p, os.W_OK) for p in (self.path.parent, self.path) if p.exists())
        if fingerprints and writable:
            key = reader_key(reader)
            with self._writing() as database:
                rows = [(key, fingerprint) for fingerprint in sorted(fingerprints)]
                database.executemany("INSERT OR IGNORE INTO shown VALUES (?, ?)", rows)

    def places(self) -> dict[str, Path]:
        """Where slides that moved were found, by fingerprint."""
        return {key: Path(path) for key, path in self._select("SELECT * FROM places")}

    def add_places(self, places: dict[str, Path]) -> None:
        with self._writing() as database:
            rows = [(fingerprint, str(path)) for fingerprint, path in places.items()]
            database.executemany("INSERT OR REPLACE INTO places VALUES (?, ?)", rows)

    def is_blind(self, reader: str) -> bool:
        query = "SELECT * FROM blind_readers WHERE reader = ?"
        return bool(self._select(query, reader_key(reader)))

    def set_blind(self, reader: str, blind: bool) -> None:
        with self._writing() as database:
            database.execute("DELETE FROM blind_readers WHERE reader = ?", (reader_key(reader),))
            if blind:
                database.execute("INSERT INTO blind_readers VALUES (?)", (reader_key(reader),))

    def _select(self, query: str, *values: str) -> list[sqlite3.Row]:
        """Reading never makes or changes the file, so a read-only OUT still opens."""
        if not self.path.exists():
            return []
        with self._connected(self.path) as database:
            database.execute("BEGIN")
            if self._version(database) == FORMAT_VERSION:
                return database.execute(query, values).fetchall()
            with self._connected(":memory:") as copy:
                database.backup(copy)
                self._bring_up_to_date(copy)
                return copy.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected(self.path) as database:
            database.execute("BEGIN IMMEDIATE")
            self._bring_up_to_date(database)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connected(self, path: Path | str) -> Iterator[sqlite3.Connection]:
        # The default rollback journal, not WAL: OUT is often on a network drive.
        try:
            with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                database.create_function("reader_key", 1, reader_key, deterministic=True)
                yield database
        except sqlite3.DatabaseError as error:
            raise LobuleError(
                f"The reviews in {self.path} cannot be used ({error}). Check that the folder is "
                "writable; if the file is damaged, restore it from a backup or move it away."
            ) from error

    def _bring_up_to_date(self, database: sqlite3.Connection) -> None:
        version = self._version(database)
        if version < FORMAT_VERSION:
            for step in _MIGRATIONS[version - 1 :] if version else [_SCHEMA]:
                for statement in step:
                    database.execute(statement)
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _version(self, database: sqlite3.Connection) -> int:
        """0 for an empty file."""
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return 0
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise LobuleError(f"{self.path} does not hold Lobule's reviews. Move it away.")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        check_version(self.path, version, FORMAT_VERSION)
        return int(version)
