"""Moves a home's own ledger into the shared one. Wherever it is cut short, at most one of the two can run a task."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

from rotina.home import Home
from rotina.ledger import copying, membership, outbox, tasks
from rotina.ledger.postgres import PostgresDatabase
from rotina.ledger.schema import migrate
from rotina.ledger.sqlite import SqliteDatabase, open_sqlite
from rotina.model.errors import RefusedError
from rotina.model.instants import to_datetime
from rotina.scheduler.server import sole_scheduler

_FROZEN = "it has been moved to PostgreSQL. If `rotina team move` was cut short, run that again"
_FIRST_TASK = "SELECT body, created_at FROM definitions ORDER BY id LIMIT 1"


def move_in(home: Home, target: PostgresDatabase) -> tuple[dict[str, int], str]:
    """Returns how many rows each table has, and where the old ledger is kept."""
    kept = home.path("backups", f"ledger-before-team-{to_datetime(target.now()):%Y-%m-%d-%H%M%S}.db")
    os.makedirs(os.path.dirname(kept), 0o700, exist_ok=True)
    with sole_scheduler(home), contextlib.closing(open_sqlite(home)) as source:
        migrate(source, home)
        with target.write():
            if not _has_arrived(source, target):
                _copy(source, target)
            counts = {table: target.value(f"SELECT COUNT(*) FROM {table}") for table in copying.tables(source)}
        if not os.path.lexists(home.team_file) or membership.recall(home).url != target.url:
            membership.remember(home, membership.Membership(target.url))
        source.back_up(kept)
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(home.ledger + suffix)
    target.wake_schedulers()
    return counts, kept


def _has_arrived(source: SqliteDatabase, target: PostgresDatabase) -> bool:
    """By an earlier move, which was cut short after its commit."""
    ours, theirs = ([tuple(row) for row in ledger.rows(_FIRST_TASK)] for ledger in (source, target))
    return copying.is_frozen(source) and bool(ours) and ours == theirs


def _copy(source: SqliteDatabase, target: PostgresDatabase) -> None:
    if occupied := copying.occupied(target, copying.tables(source)):
        raise RefusedError(
            f"The ledger at {target.address.name} already has data ({', '.join(occupied)}), and nothing was moved. "
            "Use an empty database, or bring single tasks over with `rotina export` and `rotina apply`."
        )
    was_frozen = copying.is_frozen(source)
    with source.write():
        copying.freeze(source, _FROZEN)
    try:
        copying.copy_in(source, target, functools.partial(_rename, source.host, target.host))
    except BaseException:
        if not was_frozen:
            with source.write():
                copying.thaw(source)
        raise


def _rename(old: str, new: str, table: str, row: dict[str, Any]) -> None:
    """Give this machine its name in the team wherever a row names it."""

    def whole(column: str, spelled: Callable[[str], str] = str) -> None:
        if row.get(column) == spelled(old):
            row[column] = spelled(new)

    def leading(column: str, form: str) -> None:
        if (row[column] or "").startswith(form.format(old)):
            row[column] = form.format(new) + row[column].removeprefix(form.format(old))

    whole("host")
    match table:
        case "hosts":
            whole("name")
        case "tasks":
            whole("route", tasks.host_route)
        case "outbox":
            whole("target", outbox.desktop_of)
        case "inbox":
            leading("fingerprint", "hold:{}:")
        case "events" if row["topic"] == "start":
            leading("key", "{}:")
