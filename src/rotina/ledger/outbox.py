"""What must be sent somewhere. It is written with the thing that it tells of, and delivered apart."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from rotina.ledger.database import Database, Row

Signal = Literal["start", "success", "fail"]
State = Literal["pending", "sent", "failed"]

DESKTOP = "desktop@"  # and the machine's name


class Parcel(Struct):
    """An inbox item or a ping, for one target."""

    id: int
    item_id: int | None
    run_id: int | None
    signal: Signal | None
    target: str
    state: State
    attempts: int
    created_at: int
    next_try: int
    error: str | None


class Unaddressed(Struct):
    id: int
    item_id: int
    task_id: int | None
    created_at: int


_COLUMNS = ", ".join(Parcel.__struct_fields__)
# A ping waits for those before it, and only its own machine reaches a desktop.
_IN_TURN = """state = 'pending' AND (target NOT LIKE ? OR target = ?) AND (signal IS NULL OR id IN (
                  SELECT MIN(id) FROM outbox WHERE state = 'pending' AND signal IS NOT NULL GROUP BY target))"""


def desktop_of(host: str) -> str:
    return DESKTOP + host


def add_item(db: Database, item_id: int, now: int) -> None:
    db.execute("INSERT INTO outbox (item_id, created_at, next_try) VALUES (?, ?, ?)", item_id, now, now)


def add_ping(db: Database, run_id: int, signal: Signal, url: str, now: int) -> None:
    db.execute(
        "INSERT INTO outbox (run_id, signal, target, created_at, next_try) VALUES (?, ?, ?, ?, ?)",
        *(run_id, signal, url, now, now),
    )


def add_sent(db: Database, item_id: int, targets: Iterable[str], now: int) -> None:
    """For news that went out while the ledger could not be written."""
    db.execute_many(
        "INSERT INTO outbox (item_id, target, state, attempts, created_at, next_try) VALUES (?, ?, 'sent', 1, ?, ?)",
        [(item_id, target, now, now) for target in targets],
    )


def has_pending(db: Database) -> bool:
    return db.value("SELECT MIN(next_try) FROM outbox WHERE state = 'pending'") is not None


def unaddressed(db: Database) -> list[Unaddressed]:
    rows = db.rows(
        """SELECT id, item_id, (SELECT task_id FROM inbox WHERE inbox.id = item_id), created_at FROM outbox
           WHERE state = 'pending' AND target IS NULL"""
    )
    return [Unaddressed(*row) for row in sorted(rows, key=lambda row: row[0])]


def address(db: Database, news: Unaddressed, targets: Sequence[str], now: int) -> None:
    """Replace it by one parcel for each target that does not have it yet."""
    served = db.column("SELECT target FROM outbox WHERE item_id = ? AND created_at = ?", news.item_id, news.created_at)
    db.execute("DELETE FROM outbox WHERE id = ?", news.id)
    db.execute_many(
        "INSERT INTO outbox (item_id, target, created_at, next_try) VALUES (?, ?, ?, ?)",
        [(news.item_id, target, news.created_at, now) for target in targets if target not in served],
    )


def waits_for(db: Database, target: str) -> bool:
    return bool(db.value("SELECT 1 FROM outbox WHERE state = 'pending' AND target = ? LIMIT 1", target))


def withdraw(db: Database, target: str) -> None:
    db.execute("DELETE FROM outbox WHERE state = 'pending' AND target = ?", target)


def next_try(db: Database) -> int | None:
    soonest: int | None = db.value(f"SELECT MIN(next_try) FROM outbox WHERE {_IN_TURN}", *_desktops(db))
    return soonest


def ready(db: Database, now: int) -> list[Parcel]:
    """The first due parcel of each target: news before pings, and first tries before later ones."""
    first = f"SELECT MIN(id) FROM outbox WHERE {_IN_TURN} AND next_try <= ? GROUP BY target"
    sql = f"SELECT {_COLUMNS} FROM outbox WHERE id IN ({first}) ORDER BY signal IS NOT NULL, attempts, id"
    return _parcels(db.rows(sql, *_desktops(db), now))


def claim(db: Database, parcel: Parcel, now: int, until: int) -> bool:
    """Count a try and keep others off until then. If the sender dies, the parcel simply falls due again."""
    parcel.attempts += 1
    return bool(
        db.rows(
            """UPDATE outbox SET attempts = ?, next_try = ?
               WHERE id = ? AND state = 'pending' AND attempts = ? AND next_try <= ? RETURNING id""",
            *(parcel.attempts, until, parcel.id, parcel.attempts - 1, now),
        )
    )


def settle(db: Database, parcel: Parcel, state: State, at: int, error: str | None) -> None:
    """`at` is the next try if it stays pending, and otherwise when it ended."""
    db.execute(
        "UPDATE outbox SET state = ?, next_try = ?, error = ? WHERE id = ? AND state = 'pending'",
        *(state, at, error, parcel.id),
    )


def fail_stale_pings(db: Database, target: str, before: int, now: int, error: str) -> bool:
    """Give up old pings that a newer one stands behind. True if there were any."""
    line = "state = 'pending' AND signal IS NOT NULL AND target = ?"
    newest = max(db.column(f"SELECT id FROM outbox WHERE {line}", target), default=0)
    return bool(
        db.rows(
            f"""UPDATE outbox SET state = 'failed', next_try = ?, error = ?
                WHERE {line} AND created_at < ? AND id <> ? RETURNING id""",
            *(now, error, target, before, newest),
        )
    )


def retry_items(db: Database, now: int) -> int:
    """Not pings: an old one would be taken for news."""
    sql = """UPDATE outbox SET state = 'pending', attempts = 0, next_try = ?
             WHERE signal IS NULL AND error IS NOT NULL AND state <> 'sent' RETURNING id"""
    return len(db.rows(sql, now))


def recent(db: Database, most: int) -> list[Parcel]:
    return _parcels(db.rows(f"SELECT {_COLUMNS} FROM outbox WHERE target IS NOT NULL ORDER BY id DESC LIMIT ?", most))


def _desktops(db: Database) -> tuple[str, str]:
    return f"{DESKTOP}%", desktop_of(db.host)


def _parcels(rows: Iterable[Row]) -> list[Parcel]:
    return [Parcel(*row) for row in rows]
