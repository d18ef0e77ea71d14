"""A run's transitions. Each is guarded by the state that it expects."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from rotina.ledger import claims, tasks
from rotina.ledger.database import Database, marks
from rotina.ledger.tasks import StoredTask
from rotina.model.outcome import EndState, Outcome, RunState, Trigger


class ActiveRun(Struct):
    id: int
    task_id: int
    definition_id: int
    trigger: Trigger
    state: RunState
    due_at: int | None
    depth: int
    host: str | None
    owner: str | None
    stopped_by: str | None
    folder: str | None


class Lineage(Struct):
    task_id: int
    definition_id: int
    depth: int


class Stretch(Struct):
    """Occurrences that one row accounts for."""

    id: int
    first: int
    last: int
    occurrences: int
    definition_id: int


_COLUMNS = ", ".join(f"r.{name}" for name in ActiveRun.__struct_fields__)
_WIDTH = len(ActiveRun.__struct_fields__)
RELEASED = "reason = 'released' AND owner IS NOT NULL"
_ACCOUNTED = "task_id = ? AND last_due_at IS NOT NULL AND occurrences > 0"


def _active(db: Database, condition: str, *values: object) -> list[ActiveRun]:
    sql = f"SELECT {_COLUMNS} FROM runs r WHERE r.finished_at IS NULL AND {condition}"
    return [ActiveRun(*row) for row in db.rows(sql, *values)]


def _with_tasks(db: Database, condition: str, *values: object) -> list[tuple[ActiveRun, StoredTask]]:
    # CROSS JOIN holds SQLite to this order, which walks the queue's index and stops at the limit.
    sql = f"""SELECT {_COLUMNS}, {tasks.COLUMNS} FROM runs r CROSS JOIN tasks t CROSS JOIN definitions d
              WHERE t.id = r.task_id AND d.id = t.definition_id AND r.finished_at IS NULL AND {condition}"""
    return [(ActiveRun(*row[:_WIDTH]), StoredTask(*row[_WIDTH:])) for row in db.rows(sql, *values)]


def active_of(db: Database, task_id: int) -> ActiveRun | None:
    return next(iter(_active(db, "r.task_id = ?", task_id)), None)


def any_active(db: Database) -> bool:
    return bool(db.rows("SELECT 1 FROM runs WHERE finished_at IS NULL LIMIT 1"))


def has_active(db: Database, task_id: int) -> bool:
    return bool(db.rows("SELECT 1 FROM runs WHERE task_id = ? AND finished_at IS NULL", task_id))


def active_with_task(db: Database, run_id: int) -> tuple[ActiveRun, StoredTask] | None:
    return next(iter(_with_tasks(db, "r.id = ?", run_id)), None)


def active_by_name(db: Database, name: str) -> tuple[ActiveRun, StoredTask] | None:
    """A deleted task's run counts too, unless a newer task of that name has one."""
    return next(iter(_with_tasks(db, "t.name = ? ORDER BY t.id DESC", name)), None)


def active_states(db: Database) -> dict[int, RunState]:
    """By task id."""
    return {row[0]: row[1] for row in db.rows("SELECT task_id, state FROM runs WHERE finished_at IS NULL")}


def started_here(db: Database) -> list[ActiveRun]:
    return _active(db, "r.state IN ('running', 'waiting') AND r.host = ?", db.host)


def released_here(db: Database) -> list[ActiveRun]:
    """Runs that a person gave up for lost, and of which this machine has not told since."""
    sql = f"SELECT {_COLUMNS} FROM runs r WHERE {RELEASED} AND host = ?"
    return [ActiveRun(*row) for row in db.rows(sql, db.host)] if db.is_shared else []


def queued(db: Database, routes: Sequence[str]) -> list[tuple[ActiveRun, StoredTask]]:
    return _with_tasks(db, f"r.state = 'queued' AND t.route IN ({marks(routes)}) ORDER BY r.id", *routes)


def next_in_line(
    db: Database, routes: Sequence[str], *, after: int, agents_too: bool, most: int
) -> list[tuple[ActiveRun, StoredTask]]:
    """Queued runs in order, without those whose project is plainly taken."""
    free_in_team = f"""AND (t.route NOT LIKE 'label:%' OR NOT EXISTS (
        SELECT 1 FROM claims c
        WHERE c.host = '{claims.EVERYWHERE}' AND c.resource = '{claims.TEAM_PROJECT}' || rtrim(t.project, '/')))"""
    return _with_tasks(
        db,
        f"""r.state = 'queued' AND r.id > ? AND t.route IN ({marks(routes)}) AND (t.agent IS NULL OR ? = 1)
            AND (t.parallel = 1 OR t.project IS NULL OR NOT EXISTS (
                SELECT 1 FROM claims c WHERE c.host = ? AND c.resource = 'project:' || t.project)
                {free_in_team if db.is_shared else ""})
            ORDER BY r.id LIMIT ?""",
        *(after, *routes, int(agents_too), db.host, most),
    )


def answered(db: Database, owner: str) -> list[tuple[ActiveRun, StoredTask]]:
    """Waiting runs that have nothing left to wait for."""
    return _with_tasks(
        db,
        """r.state = 'waiting' AND r.owner = ? AND NOT EXISTS (
               SELECT 1 FROM approvals a WHERE a.task_id = r.task_id AND a.run_id = r.id AND a.decision IS NULL)
           ORDER BY r.id""",
        owner,
    )


def enqueue(
    db: Database,
    task: StoredTask,
    trigger: Trigger,
    now: int,
    *,
    due_at: int | None = None,
    parent_id: int | None = None,
    depth: int = 0,
) -> int:
    run_id: int = db.value(
        """INSERT INTO runs (task_id, definition_id, trigger, state, due_at, last_due_at, parent_id, depth, queued_at)
           VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?) RETURNING id""",
        *(task.id, task.definition_id, trigger, due_at, due_at),
        *(parent_id or task.parent_run_id, max(depth, task.depth), now),
    )
    return run_id


def record_unstarted(
    db: Database,
    task: StoredTask,
    state: EndState,
    reason: str,
    summary: str,
    now: int,
    *,
    first: int,
    last: int,
    occurrences: int,
) -> int:
    run_id: int = db.value(
        """INSERT INTO runs (task_id, definition_id, trigger, state, reason, summary, problem, due_at, last_due_at,
                             occurrences, queued_at, finished_at)
           VALUES (?, ?, 'schedule', ?, ?, ?, 1, ?, ?, ?, ?, ?) RETURNING id""",
        *(task.id, task.definition_id, state, reason, summary, first, last, occurrences, now, now),
    )
    return run_id


def drop_queued(
    db: Database, run_id: int, state: EndState, reason: str | None, summary: str, now: int, *, problem: bool
) -> None:
    db.execute(
        """UPDATE runs SET state = ?, reason = ?, summary = ?, problem = ?, finished_at = ?
           WHERE id = ? AND state = 'queued'""",
        *(state, reason, summary, int(problem), now, run_id),
    )


def start(db: Database, run: ActiveRun, task: StoredTask, owner: str, now: int) -> None:
    run.state, run.definition_id, run.host, run.owner = "running", task.definition_id, db.host, owner
    db.execute(
        """UPDATE runs SET state = 'running', definition_id = ?, host = ?, owner = ?, started_at = ?
           WHERE id = ? AND state = 'queued'""",
        *(task.definition_id, db.host, owner, now, run.id),
    )


def locate(db: Database, outcome: Outcome) -> None:
    """Say early where a run works, for those who watch it and in case it is interrupted."""
    db.execute(
        "UPDATE runs SET folder = ?, thread = ?, enforced_by = ? WHERE id = ? AND finished_at IS NULL",
        *(outcome.folder, outcome.thread, outcome.enforced_by, outcome.run_id),
    )


def wait(db: Database, run_id: int) -> None:
    db.execute("UPDATE runs SET state = 'waiting' WHERE id = ? AND state = 'running'", run_id)


def go_on(db: Database, run_id: int) -> None:
    db.execute("UPDATE runs SET state = 'running' WHERE id = ? AND state = 'waiting'", run_id)


def ask_to_stop(db: Database, run_id: int, person: str) -> None:
    db.execute("UPDATE runs SET stopped_by = ? WHERE id = ? AND finished_at IS NULL", person, run_id)


def finish(db: Database, outcome: Outcome, now: int, *, problem: bool) -> None:
    poll = None if outcome.poll is None else msgspec.json.encode(outcome.poll).decode()
    db.execute(
        """UPDATE runs SET state = ?, reason = ?, summary = ?, verdict = ?, next_step = ?, exit_code = ?, problem = ?,
               poll = ?, folder = COALESCE(?, folder), thread = COALESCE(?, thread),
               enforced_by = COALESCE(?, enforced_by), finished_at = ?
           WHERE id = ? AND state IN ('running', 'waiting')""",
        *(
            outcome.state,
            outcome.reason,
            outcome.summary,
            outcome.verdict,
            outcome.next_step,
            outcome.exit_code,
        ),
        *(int(problem), poll, outcome.folder, outcome.thread, outcome.enforced_by, now, outcome.run_id),
    )


def finish_released(db: Database, outcome: Outcome, postscript: str) -> int | None:
    """Add what a released run's machine has told. Returns the task's id, the first time."""
    task_id: int | None = db.value(
        f"""UPDATE runs SET summary = summary || ?, exit_code = ?, folder = COALESCE(?, folder), owner = NULL
            WHERE id = ? AND {RELEASED} RETURNING task_id""",
        *(f"\n\n{postscript}", outcome.exit_code, outcome.folder, outcome.run_id),
    )
    return task_id


def misses_before(db: Database, task: StoredTask, due_at: int) -> Stretch | None:
    """The task's row before this occurrence, if that is a stretch of misses under the same definition."""
    row = db.row(
        f"""SELECT id, due_at, last_due_at, occurrences, definition_id, state FROM runs
            WHERE {_ACCOUNTED} AND last_due_at < ? ORDER BY last_due_at DESC LIMIT 1""",
        *(task.id, due_at),
    )
    return Stretch(*row[:-1]) if row and (row[4], row[5]) == (task.definition_id, "missed") else None


def first_accounted(db: Database, task_id: int, since: int) -> Stretch | None:
    """The earliest row for an occurrence at or after `since`. There is one only after the clock stepped back."""
    row = db.row(
        f"""SELECT id, due_at, last_due_at, occurrences, definition_id FROM runs WHERE {_ACCOUNTED} AND last_due_at >= ?
            ORDER BY last_due_at LIMIT 1""",
        *(task_id, since),
    )
    return Stretch(*row) if row else None


def unstarted_after(db: Database, task_id: int, now: int) -> list[Stretch]:
    sql = f"""SELECT id, due_at, last_due_at, occurrences, definition_id FROM runs
              WHERE {_ACCOUNTED} AND last_due_at > ? AND started_at IS NULL"""
    return [Stretch(*row) for row in db.rows(sql, task_id, now)]


def trim(db: Database, run_id: int, last: int, occurrences: int, summary: str) -> None:
    db.execute(
        "UPDATE runs SET last_due_at = ?, occurrences = ?, summary = ? WHERE id = ?",
        *(last, occurrences, summary, run_id),
    )


def void(db: Database, run_id: int, now: int) -> None:
    db.execute(
        """UPDATE runs SET state = 'missed', reason = 'voided', occurrences = 0, problem = 0, finished_at = ?
           WHERE id = ? AND started_at IS NULL""",
        *(now, run_id),
    )


def lineage(db: Database, run_id: int) -> Lineage | None:
    row = db.row("SELECT task_id, definition_id, depth FROM runs WHERE id = ?", run_id)
    return Lineage(*row) if row else None
