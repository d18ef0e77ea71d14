"""The ledger in one SQLite file."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from types import MappingProxyType

from rotina.home import Home
from rotina.ledger.database import Database, Row
from rotina.model.errors import LedgerError
from rotina.model.instants import wall_clock

_PATIENCE_SECONDS = 15.0
_RESTORE = "It was left untouched. Put a copy made by `rotina backup` in its place, or move it away to start anew."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is holding it. Close that program and try again.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check that the disk is sound and has space.",
    sqlite3.SQLITE_READONLY: "Check the permissions of the file and its folder.",
    sqlite3.SQLITE_CANTOPEN: "Check the permissions of the file and its folder.",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}


class SqliteDatabase(Database):
    host = "local"
    is_shared = False
    column_types = MappingProxyType({"id": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB", "sorted_text": "TEXT"})

    def __init__(self, home: Home, path: str) -> None:
        super().__init__()
        self._home = home
        self._path = path
        try:
            self._connection = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False, cached_statements=256
            )
        except sqlite3.Error as error:
            raise self._explained(error) from None
        self._connection.row_factory = sqlite3.Row
        # FULL, because a run is recorded as started before its process exists, power cut or not.
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA foreign_keys = ON")

    def now(self) -> int:
        return wall_clock()

    def seconds_until(self, instant: int) -> float:
        return instant / 1000 - time.time()  # whole milliseconds would oversleep by half of one

    @contextlib.contextmanager
    def unsynced(self) -> Iterator[None]:
        with self._turn:
            self.execute("PRAGMA synchronous = NORMAL")
            try:
                yield
            finally:
                self.execute("PRAGMA synchronous = FULL")

    def rows(self, sql: str, *values: object) -> Sequence[Row]:
        # SQLite's own waiting backs off to tenths of a second, and would starve behind a busy scheduler.
        give_up = None
        with self._turn:
            while True:
                try:
                    return self._connection.execute(sql, values).fetchall()
                except sqlite3.Error as error:
                    give_up = give_up or time.monotonic() + _PATIENCE_SECONDS
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                        raise self._explained(error) from error
                time.sleep(0.001)

    def execute_many(self, sql: str, batch: Iterable[Sequence[object]]) -> None:
        with self._turn:
            try:
                self._connection.executemany(sql, batch)
            except sqlite3.Error as error:
                raise self._explained(error) from error

    def version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def set_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version:d}")

    def back_up(self, path: str) -> None:
        partial = f"{path}.{os.urandom(4).hex()}.partial"
        os.close(os.open(partial, os.O_CREAT | os.O_EXCL, 0o600))
        try:
            copy = sqlite3.connect(partial)
            with self._turn:
                self._connection.backup(copy)
            copy.close()
            os.replace(partial, path)
        except BaseException as error:
            os.unlink(partial)
            if isinstance(error, sqlite3.Error):
                raise self._explained(error) from None
            raise

    def wake_schedulers(self) -> None:
        self._home.ring()

    def close(self) -> None:
        self._connection.close()

    def _begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def _explained(self, error: sqlite3.Error) -> LedgerError:
        return LedgerError(f"Cannot use the ledger {self._path}: {error}. {_ADVICE.get(_code(error), '')}".strip())


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def open_sqlite(home: Home) -> SqliteDatabase:
    if not os.path.lexists(home.ledger):
        _create(home)
    # SQLite takes an empty file for a new database, and would discard the log beside it.
    if os.path.exists(home.ledger) and os.path.getsize(home.ledger) > 0:
        database = SqliteDatabase(home, home.ledger)
        if database.version() > 0:
            return database
        database.close()
    raise LedgerError(f"{home.ledger} is empty or is not a Rotina ledger. {_RESTORE}")


def _create(home: Home) -> None:
    """Build it aside and link it into place, so that the file is never there without its tables."""
    from rotina.ledger.schema import apply_migrations

    draft = f"{home.ledger}.{os.urandom(4).hex()}.new"
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        raise LedgerError(f"Cannot create the ledger in {home.state}: {error.strerror}.") from None
    try:
        database = SqliteDatabase(home, draft)
        apply_migrations(database)
        database.execute("PRAGMA journal_mode = WAL")
        database.close()
        os.link(draft, home.ledger)
    except FileExistsError:
        pass  # another process got there first
    finally:
        os.unlink(draft)
