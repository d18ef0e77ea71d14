"""The files that each `file:GLOB` last saw, and the runs that may have changed them."""

from collections.abc import Mapping
from typing import NamedTuple

from rotina.ledger.database import Database

_ONE = "task_id = ? AND host = ? AND topic = ?"
_RECENT_RUNS = 200


class Spell(NamedTuple):
    """The time for which a run was at work."""

    run_id: int
    task_id: int
    definition_id: int
    depth: int
    started_at: int
    finished_at: int | None


def stamps(db: Database, task_id: int, topic: str) -> dict[str, str]:
    """By path."""
    rows = db.rows(f"SELECT path, stamp FROM watched_files WHERE {_ONE}", task_id, db.host, topic)
    return {row[0]: row[1] for row in rows}


def update(db: Database, task_id: int, topic: str, changed: Mapping[str, str | None]) -> None:
    """None forgets a path."""
    key = task_id, db.host, topic
    gone = [(*key, path) for path, stamp in changed.items() if stamp is None]
    db.execute_many(f"DELETE FROM watched_files WHERE {_ONE} AND path = ?", gone)
    db.execute_many(
        """INSERT INTO watched_files (task_id, host, topic, path, stamp) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (task_id, host, topic, path) DO UPDATE SET stamp = excluded.stamp""",
        [(*key, path, stamp) for path, stamp in changed.items() if stamp is not None],
    )


def forget_unwatched(db: Database) -> None:
    db.execute(
        """DELETE FROM watched_files WHERE NOT EXISTS (SELECT 1 FROM subscriptions s
               WHERE s.topic = watched_files.topic AND s.task_id = watched_files.task_id)"""
    )


def spells(db: Database, task_id: int) -> list[Spell]:
    """The task's last runs on this machine, and the recent ones that may be links of a chain."""
    rows = db.rows(
        """SELECT id, task_id, definition_id, depth, started_at, finished_at FROM runs
           WHERE host = ? AND started_at IS NOT NULL AND (task_id = ? OR trigger = 'event' OR depth > 0) AND id IN (
               SELECT id FROM (SELECT id FROM runs WHERE task_id = ? ORDER BY id DESC LIMIT ?) AS own
               UNION SELECT id FROM runs WHERE finished_at IS NULL
               UNION SELECT id FROM runs WHERE id > (SELECT MAX(id) FROM runs) - ?)""",
        *(db.host, task_id, task_id, _RECENT_RUNS, _RECENT_RUNS),
    )
    return [Spell(*row) for row in rows]
