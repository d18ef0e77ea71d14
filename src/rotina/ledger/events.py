"""Events, and what became of each for every task that listens to it."""

from typing import NamedTuple

import msgspec

from rotina.ledger import tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.records import Delivery, Event, moment

_OPEN = "run_id IS NULL AND outcome IN ('pending', 'kept')"


class Taken(NamedTuple):
    topic: str
    key: str
    data: str
    created_at: int


def listeners(db: Database, topic: str) -> list[StoredTask]:
    return tasks.where(db, "t.id IN (SELECT task_id FROM subscriptions WHERE topic = ?)", topic)


def subscribed(db: Database, pattern: str) -> list[StoredTask]:
    """Those that listen to any topic like `pattern`, in which `%` stands for any text."""
    return tasks.where(db, "t.id IN (SELECT task_id FROM subscriptions WHERE topic LIKE ?)", pattern)


def listened_at(db: Database, task_id: int, topic: str, instant: int) -> bool:
    sql = "SELECT MAX(id) FROM definitions WHERE task_id = ? AND created_at <= ?"
    definition_id = db.value(sql, task_id, instant)
    return definition_id is not None and topic in tasks.definition_of(db, definition_id).options.on


def insert(
    db: Database, topic: str, key: str, data: str, parent_run_id: int | None, depth: int, now: int
) -> tuple[int, bool]:
    """The event's number, and whether this is a replay of one already there."""
    row = db.row(
        """INSERT INTO events (topic, key, data, parent_run_id, depth, created_at) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (topic, key) DO UPDATE SET replays = events.replays + 1 RETURNING id, replays""",
        *(topic, key, data, parent_run_id, depth, now),
    )
    assert row is not None
    return row["id"], row["replays"] > 0


def deliver(db: Database, event_id: int, task_id: int, outcome: str) -> None:
    db.execute("INSERT INTO deliveries (event_id, task_id, outcome) VALUES (?, ?, ?)", event_id, task_id, outcome)


def tasks_to_wake(db: Database) -> list[StoredTask]:
    return tasks.where(
        db,
        """t.id IN (SELECT task_id FROM deliveries WHERE run_id IS NULL AND outcome = 'pending')
           AND t.state = 'active' AND t.approved = 1
           AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.task_id = t.id AND r.finished_at IS NULL) ORDER BY t.id""",
    )


def nearest_cause(db: Database, task_id: int) -> tuple[int | None, int]:
    """The parent run and depth of the waiting event that is fewest steps from an outside cause."""
    row = db.row(
        """SELECT parent_run_id, depth FROM events WHERE id IN (
               SELECT event_id FROM deliveries WHERE task_id = ? AND run_id IS NULL AND outcome = 'pending')
           ORDER BY depth LIMIT 1""",
        task_id,
    )
    return (row[0], row[1]) if row else (None, 0)


def keep_for_later(db: Database, task_id: int) -> None:
    """Waiting events stop asking for a run, and are handed to whichever comes next."""
    db.execute(
        "UPDATE deliveries SET outcome = 'kept' WHERE run_id IS NULL AND outcome = 'pending' AND task_id = ?",
        task_id,
    )


def take(db: Database, task_id: int, run_id: int) -> list[int]:
    sql = f"UPDATE deliveries SET outcome = 'taken', run_id = ? WHERE task_id = ? AND {_OPEN} RETURNING event_id"
    return sorted(db.column(sql, run_id, task_id))


def taken(db: Database, event_id: int) -> Taken:
    row = db.row("SELECT topic, key, data, created_at FROM events WHERE id = ?", event_id)
    assert row is not None
    return Taken(*row)


def _where(db: Database, condition: str, *values: object) -> list[Event]:
    deliveries = """SELECT t.name, d.outcome, d.run_id FROM deliveries d JOIN tasks t ON t.id = d.task_id
                    WHERE d.event_id = ? ORDER BY t.name"""
    return [
        Event(
            id=row["key"],
            name=row["topic"],
            data=msgspec.json.decode(row["data"]),
            at=moment(row["created_at"]),
            replays=row["replays"],
            deliveries=[Delivery(*delivery) for delivery in db.rows(deliveries, row["id"])],
        )
        for row in db.rows(f"SELECT * FROM events WHERE {condition}", *values)
    ]


def get(db: Database, event_id: int) -> Event:
    return _where(db, "id = ?", event_id)[0]


def recent(db: Database, task_id: int | None, most: int) -> list[Event]:
    if task_id is None:
        return _where(db, "1 = 1 ORDER BY id DESC LIMIT ?", most)
    latest = "SELECT event_id FROM deliveries WHERE task_id = ? ORDER BY event_id DESC LIMIT ?"
    return _where(db, f"id IN ({latest}) ORDER BY id DESC", task_id, most)


def prune(db: Database, cutoff: int) -> None:
    """The record of a machine's start stays, or a scheduler would take the same start for a new one."""
    db.execute(
        f"DELETE FROM deliveries WHERE NOT ({_OPEN}) AND event_id IN (SELECT id FROM events WHERE created_at < ?)",
        cutoff,
    )
    db.execute(
        """DELETE FROM events WHERE created_at < ? AND topic <> 'start'
           AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event_id = events.id)""",
        cutoff,
    )
