"""The runs and events that show a task to work."""

from collections.abc import Iterator

from msgspec import Struct

from rotina.ledger import history, tasks
from rotina.ledger.database import Database
from rotina.model.definition import Definition
from rotina.model.outcome import Trigger
from rotina.model.records import Run

_MOST_TRIALS = 1000


class Version(Struct):
    id: int
    saved_at: int
    definition: Definition


def versions(db: Database, task_id: int) -> Iterator[Version]:
    """Newest first."""
    for number, at in db.rows("SELECT id, created_at FROM definitions WHERE task_id = ? ORDER BY id DESC", task_id):
        yield Version(number, at, tasks.definition_of(db, number))


def last_success(db: Database, task_id: int, trigger: Trigger) -> tuple[Run, int] | None:
    """With the id of the definition that it started with."""
    row = db.row(
        """SELECT id, definition_id FROM runs WHERE task_id = ? AND trigger = ? AND state = 'succeeded'
           ORDER BY id DESC LIMIT 1""",
        *(task_id, trigger),
    )
    return (history.get(db, row[0]), row[1]) if row else None


def polls_by_hand(db: Database, task_id: int, first_version: int) -> list[Run]:
    condition = "r.task_id = ? AND r.definition_id >= ? AND r.trigger = 'manual' AND r.poll IS NOT NULL"
    return history.where(db, f"{condition} ORDER BY r.id DESC LIMIT ?", task_id, first_version, _MOST_TRIALS)


def replayed_event(db: Database, task_id: int, since: int) -> str | None:
    """The id of one that started a run, came again, and started nothing then."""
    return _last_event(db, task_id, since, "d.outcome = 'taken' AND e.replays > 0")


def filtered_event(db: Database, task_id: int, since: int) -> str | None:
    return _last_event(db, task_id, since, "d.outcome = 'filtered'")


def _last_event(db: Database, task_id: int, since: int, condition: str) -> str | None:
    key: str | None = db.value(
        f"""SELECT e.key FROM deliveries d JOIN events e ON e.id = d.event_id
            WHERE d.task_id = ? AND e.created_at >= ? AND {condition} ORDER BY d.event_id DESC LIMIT 1""",
        *(task_id, since),
    )
    return key
