"""answers.sqlite: a record of each answer given on the page. None is ever changed."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from labelproof._util.errors import InputError
from labelproof.review.saved.identity import KEYS

FORMAT, APPLICATION = 1, int.from_bytes(b"LbPf")
LABEL, DROP, SKIP, CLEAR = "label", "drop", "skip", "clear"
COLUMNS = ["time", "verdict", "label", "given", "id", *KEYS]

_SCHEMA = (
    "CREATE TABLE editions (number INTEGER PRIMARY KEY, edition TEXT NOT NULL UNIQUE)",
    """CREATE TABLE answers (
        number INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        verdict TEXT NOT NULL CHECK (verdict IN ('label', 'drop', 'skip', 'clear')),
        label TEXT,
        given TEXT,
        id TEXT,
        edition INTEGER NOT NULL REFERENCES editions,
        row INTEGER NOT NULL,
        content INTEGER NOT NULL,
        context INTEGER NOT NULL,
        single INTEGER NOT NULL
    )""",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_ADD = f"""INSERT INTO answers ({", ".join(COLUMNS)})
    VALUES (?, ?, ?, ?, ?, (SELECT number FROM editions WHERE edition = ?), ?, ?, ?, ?)"""
_LENGTH = "SELECT max(number) FROM answers"
_READ = """SELECT time, verdict, label, given, id, editions.edition, row, content, context, single
    FROM answers JOIN editions ON editions.number = answers.edition ORDER BY answers.number"""


class Store:
    """The file is made by the first answer, and is opened anew for each use.

    It has SQLite's rollback journal and no write-ahead log, so the one file holds every answer,
    also when it is copied after a crash.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def __len__(self) -> int:
        return sum(length or 0 for (length,) in self._select(_LENGTH))

    def read(self) -> pd.DataFrame:
        """Every record, oldest first."""
        return pd.DataFrame(self._select(_READ), columns=COLUMNS)

    def add(self, records: pd.DataFrame) -> int:
        """All of the records are on disk when it returns, or none is. It returns the new length."""
        values = list(zip(*(records[name].tolist() for name in COLUMNS), strict=True))
        with self._connected() as db:
            db.execute("PRAGMA synchronous = FULL")
            db.execute("BEGIN IMMEDIATE")
            for statement in () if self._has_tables(db) else _SCHEMA:
                db.execute(statement)
            for edition in set(records["edition"]):
                db.execute("INSERT OR IGNORE INTO editions (edition) VALUES (?)", [edition])
            db.executemany(_ADD, values)
            (length,) = db.execute(_LENGTH).fetchone()
            db.execute("COMMIT")
        return int(length)

    def _select(self, query: str) -> list[tuple]:
        if not self.path.is_file():
            return []
        with self._connected() as db:
            return db.execute(query).fetchall() if self._has_tables(db) else []

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as db:
                yield db
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} is damaged ({error}). Restore it, or move it away to start afresh."
            ) from error

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION:
            raise InputError(f"{self.path} is not labelproof's. Move it away.")
        if version > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this labelproof reads up to {FORMAT}. "
                "Upgrade labelproof."
            )
        return bool(tables)
