"""Reading runs, and pruning old ones."""

from typing import Any

import msgspec

from rotina.ledger.database import Database, Row
from rotina.model.errors import NotFoundError
from rotina.model.records import Run, moment

_AS_STORED = """
    id trigger state reason occurrences summary verdict next_step exit_code folder thread enforced_by
    input_tokens output_tokens cost_usd host
""".split()
_INSTANTS = ("due_at", "last_due_at", "queued_at", "started_at", "finished_at")
_SELECT = "SELECT r.*, (SELECT name FROM tasks WHERE id = r.task_id) AS task FROM runs r"


def _run(row: Row) -> Run:
    fields: dict[str, Any] = {name: row[name] for name in _AS_STORED}
    fields.update((name, moment(row[name])) for name in _INSTANTS)
    poll = row["poll"] and msgspec.json.decode(row["poll"])
    return Run(**fields, task=row["task"], problem=bool(row["problem"]), poll=poll, parent=row["parent_id"])


def where(db: Database, condition: str, *values: object) -> list[Run]:
    return [_run(row) for row in db.rows(f"{_SELECT} WHERE {condition}", *values)]


def get(db: Database, run_id: int) -> Run:
    found = where(db, "r.id = ?", run_id)
    if not found:
        raise NotFoundError(f"There is no run {run_id}. `rotina history` shows those there are.")
    return found[0]


def latest_started(db: Database, task_id: int) -> Run | None:
    condition = "r.task_id = ? AND (r.started_at IS NOT NULL OR r.finished_at IS NULL) ORDER BY r.id DESC LIMIT 1"
    return next(iter(where(db, condition, task_id)), None)


def recent(
    db: Database, *, task_id: int | None = None, problems: bool = False, before: int | None = None, most: int
) -> list[Run]:
    """Newest first. `before` is the id at which the previous page ended."""
    conditions, values = ["r.occurrences > 0"], []
    if problems:
        conditions.append("r.problem = 1")
    for condition, value in (("r.task_id = ?", task_id), ("r.id < ?", before)):
        if value is not None:
            conditions.append(condition)
            values.append(value)
    return where(db, f"{' AND '.join(conditions)} ORDER BY r.id DESC LIMIT ?", *values, most)


def prune(db: Database, cutoff: int, most: int) -> int:
    """Delete up to `most` runs that ended before `cutoff`, unless an open item or a worktree needs them."""
    doomed = db.rows(
        """SELECT id FROM runs r WHERE finished_at < ? AND COALESCE(last_due_at, 0) < ?
           AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.run_id = r.id AND i.archived_at IS NULL)
           AND id NOT IN (SELECT run_id FROM worktrees) ORDER BY id LIMIT ?""",
        *(cutoff, cutoff, most),
    )
    items = "SELECT id FROM inbox WHERE run_id = ?"
    for sql in (
        f"DELETE FROM outbox WHERE item_id IN ({items})",
        f"DELETE FROM approvals WHERE item_id IN ({items})",
        "DELETE FROM outbox WHERE run_id = ?",
        "DELETE FROM inbox WHERE run_id = ?",
        "DELETE FROM output WHERE run_id = ?",
        "DELETE FROM runs WHERE id = ?",
    ):
        db.execute_many(sql, [tuple(row) for row in doomed])
    return len(doomed)
