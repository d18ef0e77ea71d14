"""What the watchdog looks at and what it has told. Nothing here reads a finished run."""

from msgspec import Struct

from rotina.ledger import tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import DAY
from rotina.model.outcome import RunState

_LOOK = "look"


class Told(Struct, frozen=True, order=True):
    upto: int  # the latest occurrence that was told of
    at: int


class Unfinished(Struct):
    id: int
    task_id: int
    state: RunState
    host: str | None
    due_at: int | None
    since: int


def unfinished(db: Database, cutoff: int) -> list[Unfinished]:
    rows = db.rows(
        """SELECT id, task_id, state, host, due_at, COALESCE(started_at, queued_at) FROM runs
           WHERE finished_at IS NULL AND state IN ('queued', 'running', 'waiting') AND queued_at <= ?""",
        cutoff,
    )
    return [Unfinished(*row) for row in rows]


def listeners(db: Database, cutoff: int) -> list[StoredTask]:
    """The live tasks that have waited for events since `cutoff` or longer."""
    condition = "t.id IN (SELECT task_id FROM subscriptions) AND t.state = 'active' AND t.approved = 1"
    return tasks.where(db, f"{condition} AND d.created_at <= ?", cutoff)


def told(db: Database, subject: str) -> Told | None:
    row = db.row("SELECT upto, told_at FROM watches WHERE subject = ?", subject)
    return Told(*row) if row else None


def remember(db: Database, subject: str, what: Told) -> None:
    db.execute(
        """INSERT INTO watches (subject, upto, told_at) VALUES (?, ?, ?)
           ON CONFLICT (subject) DO UPDATE SET upto = excluded.upto, told_at = excluded.told_at""",
        *(subject, what.upto, what.at),
    )


def record_look(db: Database, now: int) -> None:
    remember(db, _LOOK, Told(now, now))


def recent_look(db: Database, now: int) -> int | None:
    """When a watchdog last looked, if that was within a day."""
    found = told(db, _LOOK)
    return found.at if found and abs(now - found.at) <= DAY else None
