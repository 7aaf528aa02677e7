"""answers.sqlite: everything that was said on the page. Lines are added, and never changed."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from labelproof._util.errors import InputError
from labelproof.review.saved.identity import MARKS

FORMAT, APPLICATION = 1, int.from_bytes(b"LbPf")
LABEL, DROP, SKIP, CLEAR = "label", "drop", "skip", "clear"
COLUMNS = ["time", "verdict", "label", "given", "id", *MARKS]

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
        with self._reading() as db:
            return (db and db.execute("SELECT max(number) FROM answers").fetchone()[0]) or 0

    def read(self) -> pd.DataFrame:
        """Every line, oldest first."""
        with self._reading() as db:
            return pd.DataFrame(db.execute(_READ).fetchall() if db else [], columns=COLUMNS)

    def add(self, lines: pd.DataFrame) -> int:
        """All of the lines are on disk when it returns, or none is. It returns the new length."""
        values = list(zip(*(lines[name].tolist() for name in COLUMNS), strict=True))
        with self._connected() as db:
            db.execute("PRAGMA synchronous = FULL")
            db.execute("BEGIN IMMEDIATE")
            for statement in () if self._is_made(db) else _SCHEMA:
                db.execute(statement)
            for edition in set(lines["edition"]):
                db.execute("INSERT OR IGNORE INTO editions (edition) VALUES (?)", [edition])
            db.executemany(_ADD, values)
            (length,) = db.execute("SELECT max(number) FROM answers").fetchone()
            db.execute("COMMIT")
        return int(length)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        if not self.path.is_file():
            yield None
            return
        with self._connected() as db:
            yield db if self._is_made(db) else None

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

    def _is_made(self, db: sqlite3.Connection) -> bool:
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
