"""Copies a whole ledger between SQLite and PostgreSQL: whatever tables it has, with their ids and counters."""

import contextlib
import graphlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rotina.home import Home
from rotina.ledger.database import Row, marks
from rotina.ledger.postgres import PostgresDatabase
from rotina.ledger.schema import apply_migrations
from rotina.ledger.sqlite import SqliteDatabase

Rewrite = Callable[[str, dict[str, Any]], None]

# A worker or a watchdog that was started early writes these, and would write them again.
_SIGNS_OF_LIFE = ("clock", "hosts", "watches")


def tables(ledger: SqliteDatabase) -> list[str]:
    """Each after those that it refers to."""
    names = ledger.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    parents = 'SELECT "table" FROM pragma_foreign_key_list(?) WHERE "table" <> ?'
    return list(graphlib.TopologicalSorter({name: ledger.column(parents, name, name) for name in names}).static_order())


def occupied(target: PostgresDatabase, names: Sequence[str]) -> list[str]:
    return [name for name in names if name not in _SIGNS_OF_LIFE and target.rows(f"SELECT 1 FROM {name} LIMIT 1")]


def copy_in(source: SqliteDatabase, target: PostgresDatabase, rewrite: Rewrite) -> None:
    """Inside a write to `target`. `rewrite` may change each row."""
    with target.link() as link:
        link.be_patient()
        for table in tables(source):
            columns = _columns(source, table)
            link.execute(f"DELETE FROM {table}".encode())
            with link.cursor().copy(f"COPY {table} ({_listed(columns)}) FROM STDIN".encode()) as copy:
                for values in _rows_of(source, table, columns):
                    row = dict(zip(columns, values, strict=True))
                    rewrite(table, row)
                    copy.write_row(list(row.values()))
            link.execute(f"ANALYZE {table}".encode())
    for table, last in source.rows("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        target.execute("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", table, last)


def copy_out(source: PostgresDatabase, home: Home, path: str) -> None:
    """One snapshot, as a SQLite ledger. It uses up `source`'s connection, and holds up no writer."""
    partial = f"{path}.{os.urandom(4).hex()}.partial"
    os.close(os.open(partial, os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with contextlib.closing(SqliteDatabase(home, partial)) as target, source.link() as link:
            link.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            link.be_patient()
            apply_migrations(target, up_to=source.version())
            target.execute("PRAGMA foreign_keys = OFF")  # a task may come before the one that pays for it
            with target.write():
                for table in tables(target):
                    columns = _columns(target, table)
                    target.execute(f"DELETE FROM {table}")
                    insert = f"INSERT INTO {table} ({_listed(columns)}) VALUES ({marks(columns)})"
                    target.execute_many(
                        insert, link.cursor().stream(f"SELECT {_listed(columns)} FROM {table}".encode())
                    )
                _keep_counters(source, target)
            target.execute("PRAGMA journal_mode = WAL")
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise


def _keep_counters(source: PostgresDatabase, target: SqliteDatabase) -> None:
    target.execute("DELETE FROM sqlite_sequence")
    for table in target.column("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'"):
        last = source.value("SELECT pg_sequence_last_value(pg_get_serial_sequence(?, 'id'))", table)
        target.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", table, last or 0)


def _rows_of(source: SqliteDatabase, table: str, columns: Sequence[str]) -> Iterator[Row]:
    """One at a time, since a row may hold a file of many megabytes."""
    sql, last = f"SELECT rowid, {_listed(columns)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1", 0
    while row := source.row(sql, last):
        last = row[0]
        yield row[1:]


def _columns(ledger: SqliteDatabase, table: str) -> list[str]:
    return ledger.column("SELECT name FROM pragma_table_info(?)", table)


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def freeze(ledger: SqliteDatabase, why: str) -> None:
    """Refuse every change from now on, also to programs that already have the file open."""
    message = why.replace("'", "''")
    for name, event in _guards(ledger):
        ledger.execute(
            f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {event} BEGIN SELECT RAISE(ABORT, '{message}'); END"
        )


def thaw(ledger: SqliteDatabase) -> None:
    for name, _ in _guards(ledger):
        ledger.execute(f"DROP TRIGGER IF EXISTS {name}")


def is_frozen(ledger: SqliteDatabase) -> bool:
    return bool(ledger.rows("SELECT 1 FROM sqlite_master WHERE name = ?", _guards(ledger)[0][0]))


def _guards(ledger: SqliteDatabase) -> list[tuple[str, str]]:
    changes = ("INSERT", "UPDATE", "DELETE")
    return [(f"frozen_{table}_{change}", f"{change} ON {table}") for table in tables(ledger) for change in changes]
