"""Reading a screenful at a time, in time that does not grow with the history."""

from collections.abc import Collection, Sequence
from datetime import date

from msgspec import Struct

from rotina.ledger import tasks
from rotina.ledger.database import Database, marks
from rotina.ledger.tasks import StoredTask
from rotina.model.outcome import RunState

_SHOWN_STATE = "CASE WHEN state = 'active' AND approved = 0 THEN 'paused' ELSE state END"
_MATCHING = "state <> 'deleted' AND LOWER(name) LIKE LOWER(?) ESCAPE '!'"
_URGENCY = """CASE WHEN attention IS NOT NULL OR approved = 0
                        OR id IN (SELECT task_id FROM runs WHERE finished_at IS NULL AND state = 'waiting') THEN 0
                   WHEN state = 'completed' THEN 2 ELSE 1 END"""
_GLIMPSE = """SELECT r.id, t.name, r.state, r.reason, r.problem, r.occurrences,
                     COALESCE(r.started_at, r.due_at, r.queued_at),
                     CASE WHEN r.started_at IS NULL THEN COALESCE(r.last_due_at, r.queued_at) ELSE r.finished_at END
              FROM runs r JOIN tasks t ON t.id = r.task_id WHERE r.occurrences > 0"""
_SUMS = "SUM(runs), SUM(input_tokens + output_tokens), SUM(cost_usd)"
_SPENT = "FROM spend WHERE day BETWEEN ? AND ? AND task_id = COALESCE(?, task_id)"


class Glimpse(Struct):
    """As much of a run as one mark on a chart needs."""

    id: int
    task: str
    state: RunState
    reason: str | None
    problem: int
    occurrences: int
    began: int
    ended: int | None  # None while it works


class Total(Struct):
    label: str  # a day or a task
    runs: int
    tokens: int
    cost_usd: float | None

    def __add__(self, other: "Total") -> "Total":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Total(self.label, self.runs + other.runs, self.tokens + other.tokens, sum(costs) if costs else None)


def _containing(search: str) -> str:
    return "%" + "".join(f"!{letter}" if letter in "!%_" else letter for letter in search) + "%"


def count_tasks(db: Database, search: str) -> dict[str, int]:
    rows = db.rows(f"SELECT {_SHOWN_STATE}, COUNT(*) FROM tasks WHERE {_MATCHING} GROUP BY 1", _containing(search))
    return {row[0]: row[1] for row in rows}


def task_page(db: Database, search: str, state: str | None, skip: int, most: int) -> list[StoredTask]:
    """By name, but those that need a person first and the completed last."""
    ids = db.column(
        f"""SELECT id FROM tasks WHERE {_MATCHING} AND {_SHOWN_STATE} LIKE ?
            ORDER BY {_URGENCY}, name LIMIT ? OFFSET ?""",
        *(_containing(search), state or "%", most, skip),
    )
    found = tasks.where(db, f"t.id IN ({marks(ids)})", *ids) if ids else []
    return sorted(found, key=lambda task: ids.index(task.id))


def projects(db: Database, most: int) -> list[str]:
    return db.column("SELECT DISTINCT project FROM tasks WHERE project IS NOT NULL ORDER BY project LIMIT ?", most)


def prompts_among(db: Database, names: Collection[str]) -> list[str]:
    sql = f"SELECT name FROM tasks WHERE agent IS NOT NULL AND name IN ({marks([*names])})"
    return db.column(sql, *names) if names else []


def latest_of_each(db: Database, task_ids: Sequence[int], most: int) -> list[Glimpse]:
    """In no order."""
    latest = f"SELECT * FROM ({_GLIMPSE} AND r.task_id = ? ORDER BY r.id DESC LIMIT {most:d}) latest"
    sql = " UNION ALL ".join([latest] * len(task_ids))
    return [Glimpse(*row) for row in db.rows(sql, *task_ids)] if task_ids else []


def latest(db: Database, task_id: int | None, problems: bool, newest_id: int, most: int) -> list[Glimpse]:
    """Newest first."""
    narrowed = (" AND r.problem = 1" if problems else "") + (f" AND r.task_id = {task_id:d}" if task_id else "")
    sql = f"{_GLIMPSE}{narrowed} AND r.id <= ? ORDER BY r.id DESC LIMIT ?"
    return [Glimpse(*row) for row in db.rows(sql, newest_id, most)]


def spend_by_day(db: Database, first: date, last: date, task_id: int | None) -> list[Total]:
    return _totals(db, f"SELECT day, {_SUMS} {_SPENT} GROUP BY day", str(first), str(last), task_id)


def spend_by_task(db: Database, first: date, last: date, task_id: int | None) -> list[Total]:
    name = "(SELECT name FROM tasks WHERE id = task_id)"
    return _totals(db, f"SELECT {name}, {_SUMS} {_SPENT} GROUP BY task_id", str(first), str(last), task_id)


def _totals(db: Database, sql: str, *values: object) -> list[Total]:
    return [Total(label, int(runs), int(tokens), cost) for label, runs, tokens, cost in db.rows(sql, *values)]
