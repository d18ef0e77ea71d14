"""Tasks and their immutable definitions."""

from collections.abc import Sequence
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from rotina.ledger.database import Database, marks
from rotina.model.definition import Definition
from rotina.model.errors import NotFoundError, RefusedError, did_you_mean
from rotina.model.outcome import Outcome, RunState, VerdictKind
from rotina.model.schedule import Schedule

StoredState = Literal["active", "paused", "completed", "deleted"]

_decode = msgspec.json.Decoder(Definition).decode


class DamagedTaskError(RefusedError):
    pass


class StoredTask(Struct):
    id: int
    name: str
    state: StoredState
    definition_id: int
    approved: int
    attention: str | None
    created_at: int
    zone: str
    next_due: int | None
    used: int
    route: str
    project: str | None
    parallel: int
    agent: str | None
    thread: str | None
    folder: str | None
    parent_run_id: int | None
    depth: int
    payer_id: int | None
    last_state: RunState | None
    last_reason: str | None
    last_verdict: VerdictKind | None
    last_summary: str | None
    failures: int
    gate_state: str | None
    body: str
    author: str
    defined_at: int
    _decoded: Definition | None = None

    @property
    def definition(self) -> Definition:
        try:
            if self._decoded is None:
                ZoneInfo(self.zone)
                self._decoded = _decode(self.body)
            return self._decoded
        except (msgspec.DecodeError, KeyError, ValueError) as error:
            raise DamagedTaskError(
                f"The stored definition of '{self.name}' is damaged ({error}). Delete the task and add it again."
            ) from None

    @property
    def is_sound(self) -> bool:
        try:
            return self.definition is not None
        except DamagedTaskError:
            return False

    @property
    def schedule(self) -> Schedule | None:
        """In the zone that the task is in now, which for `--tz local` may not be the one it began in."""
        schedule = self.definition.schedule
        if schedule is None or schedule.zone == self.zone:
            return schedule
        return msgspec.structs.replace(schedule, zone=self.zone)

    @property
    def tzinfo(self) -> ZoneInfo:
        return ZoneInfo(self.zone if self.is_sound else "UTC")

    @property
    def is_live(self) -> bool:
        return self.state == "active" and bool(self.approved)

    @property
    def payer(self) -> int:
        return self.payer_id or self.id


COLUMNS = ", ".join(f"t.{name}" for name in StoredTask.__struct_fields__[:-4]) + ", d.body, d.author, d.created_at"
JOINED = "tasks t JOIN definitions d ON d.id = t.definition_id"


def host_route(host: str) -> str:
    return f"host:{host}"


def label_route(label: str) -> str:
    return f"label:{label}"


def routes_of(host: str, labels: Sequence[str]) -> list[str]:
    return [host_route(host), *map(label_route, labels)]


def where(db: Database, condition: str, *values: object) -> list[StoredTask]:
    return [StoredTask(*row) for row in db.rows(f"SELECT {COLUMNS} FROM {JOINED} WHERE {condition}", *values)]


def get(db: Database, task_id: int) -> StoredTask:
    return where(db, "t.id = ?", task_id)[0]


def find(db: Database, name: str) -> StoredTask | None:
    return next(iter(where(db, "t.name = ? AND t.state <> 'deleted'", name)), None)


def named(db: Database, name: str, *, or_deleted: bool = False) -> StoredTask:
    """With `or_deleted`, the last task that had the name, which is the living one if there is one."""
    found = where(db, "t.name = ? ORDER BY t.id DESC LIMIT 1", name)
    if found and (or_deleted or found[0].state != "deleted"):
        return found[0]
    if found:
        raise NotFoundError(f"The task '{name}' was deleted. `rotina history {name}` still shows its runs.")
    hint = did_you_mean(name, names(db)) or " `rotina list` shows those there are."
    raise NotFoundError(f"There is no task '{name}'.{hint}")


def names(db: Database) -> list[str]:
    return db.column("SELECT name FROM tasks WHERE state <> 'deleted' ORDER BY name")


def free_name(db: Database, stem: str) -> str:
    """A name that no task has had, so that `history NAME` tells of one task."""
    number = db.value("SELECT COALESCE(MAX(id), 0) + 1 FROM tasks")
    while db.value("SELECT 1 FROM tasks WHERE name = ?", f"{stem}-{number}"):
        number += 1
    return f"{stem}-{number}"


def living(db: Database) -> list[StoredTask]:
    return where(db, "t.state <> 'deleted' ORDER BY t.name")


def due(db: Database, now: int) -> list[StoredTask]:
    return where(db, "t.state = 'active' AND t.approved = 1 AND t.next_due <= ? ORDER BY t.next_due, t.id", now)


def ended_by_date(db: Database, now: int) -> list[StoredTask]:
    return where(db, "t.state = 'active' AND t.ends_at IS NOT NULL AND t.ends_at < ?", now)


def travelled(db: Database, zone: str) -> list[StoredTask]:
    condition = "t.travels = 1 AND t.state <> 'deleted' AND t.route = ? AND t.zone <> ?"
    return where(db, condition, host_route(db.host), zone)


def any_travel(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM tasks WHERE travels = 1 AND state <> 'deleted' LIMIT 1"))


def earliest_due(db: Database) -> int | None:
    soonest: int | None = db.value("SELECT MIN(next_due) FROM tasks WHERE state = 'active' AND approved = 1")
    return soonest


def earliest_due_on(db: Database, routes: Sequence[str]) -> int | None:
    sql = f"SELECT MIN(next_due) FROM tasks WHERE state = 'active' AND approved = 1 AND route IN ({marks(routes)})"
    soonest: int | None = db.value(sql, *routes)
    return soonest


def payers_due(db: Database, routes: Sequence[str], by: int, most: int) -> list[int]:
    """For each task that is due, the one whose budget and state folder it uses."""
    sql = f"""SELECT COALESCE(payer_id, id) FROM tasks
              WHERE state = 'active' AND approved = 1 AND next_due <= ? AND route IN ({marks(routes)}) LIMIT ?"""
    return db.column(sql, by, *routes, most)


def count_active(db: Database, route: str | None = None) -> int:
    sql = "SELECT COUNT(*) FROM tasks WHERE state = 'active' AND approved = 1"
    return int(db.value(sql) if route is None else db.value(f"{sql} AND route = ?", route))


def sharing_project(db: Database, task: StoredTask, most: int) -> list[str]:
    return db.column(
        """SELECT name FROM tasks WHERE project = ? AND route = ? AND id <> ? AND parallel = 0
           AND state IN ('active', 'paused') LIMIT ?""",
        *(task.project, task.route, task.id, most),
    )


def env_files(db: Database) -> list[tuple[str, bool]]:
    """Each path, and whether its task still exists."""
    rows = db.rows("SELECT DISTINCT env_file, state FROM tasks WHERE env_file IS NOT NULL")
    return [(path, state != "deleted") for path, state in rows]


def insert(db: Database, name: str, definition: Definition, author: str, now: int) -> StoredTask:
    task_id = db.value(
        "INSERT INTO tasks (name, state, zone, route, created_at) VALUES (?, 'active', ?, ?, ?) RETURNING id",
        *(name, definition.zone, host_route(db.host), now),
    )
    return _define(db, task_id, definition, host_route(db.host), author, now)


def redefine(db: Database, task: StoredTask, definition: Definition, author: str, now: int) -> StoredTask:
    """A task stays on its machine, whoever edits it, until its --runs-on changes."""
    moved = task.definition.options.runs_on != definition.options.runs_on and not task.thread
    return _define(db, task.id, definition, None if not moved else host_route(db.host), author, now)


def _define(db: Database, task_id: int, definition: Definition, route: str | None, author: str, now: int) -> StoredTask:
    options = definition.options
    if route and options.runs_on:
        route = label_route(options.runs_on)
    definition_id = db.value(
        "INSERT INTO definitions (task_id, body, author, created_at) VALUES (?, ?, ?, ?) RETURNING id",
        *(task_id, msgspec.json.encode(definition).decode(), author, now),
    )
    db.execute(
        """UPDATE tasks SET definition_id = ?, zone = ?, route = COALESCE(?, route), project = ?, parallel = ?,
           agent = ?, env_file = ?, ends_at = ?, travels = ? WHERE id = ?""",
        *(definition_id, definition.zone, route, options.project, int(options.parallel)),
        *(options.agent, options.env_file, definition.until, int(options.tz == "local"), task_id),
    )
    db.execute("DELETE FROM subscriptions WHERE task_id = ?", task_id)
    if options.on:
        db.execute_many(
            "INSERT INTO subscriptions (topic, task_id) VALUES (?, ?)",
            [(topic, task_id) for topic in set(options.on)],
        )
    return get(db, task_id)


def definition_of(db: Database, definition_id: int) -> Definition:
    return _decode(db.value("SELECT body FROM definitions WHERE id = ?", definition_id))


def move_cursor(db: Database, task: StoredTask, next_due: int | None, *, spent: int = 0) -> None:
    """Set the next due instant and count `spent` more occurrences as used."""
    task.next_due, task.used = next_due, task.used + spent
    db.execute("UPDATE tasks SET next_due = ?, used = used + ? WHERE id = ?", next_due, spent, task.id)


def move_zone(db: Database, task: StoredTask, zone: str) -> None:
    task.zone = zone
    db.execute("UPDATE tasks SET zone = ? WHERE id = ?", zone, task.id)


def set_state(db: Database, task: StoredTask, state: StoredState, attention: str | None = None) -> None:
    task.state, task.attention = state, attention
    db.execute("UPDATE tasks SET state = ?, attention = ? WHERE id = ?", state, attention, task.id)
    if state == "deleted":
        for table in ("subscriptions", "gate_lines", "grants"):
            db.execute(f"DELETE FROM {table} WHERE task_id = ?", task.id)


def set_approved(db: Database, task: StoredTask, approved: bool) -> None:
    task.approved = int(approved)
    db.execute("UPDATE tasks SET approved = ? WHERE id = ?", task.approved, task.id)


def bind_conversation(
    db: Database, task: StoredTask, thread: str | None, folder: str | None, host: str | None = None
) -> None:
    """A conversation stays with the machine that has it, so the task does too."""
    if thread and thread != task.thread:
        task.route = host_route(host or db.host)
    elif task.thread and not thread and (label := task.definition.options.runs_on):
        task.route = label_route(label)
    task.thread, task.folder = thread, folder
    db.execute("UPDATE tasks SET thread = ?, folder = ?, route = ? WHERE id = ?", thread, folder, task.route, task.id)


def set_route(db: Database, task: StoredTask, route: str) -> None:
    task.route = route
    db.execute("UPDATE tasks SET route = ? WHERE id = ?", route, task.id)


def descend(db: Database, task: StoredTask, parent_run_id: int, depth: int, payer_id: int | None) -> None:
    task.parent_run_id, task.depth, task.payer_id = parent_run_id, depth, payer_id
    db.execute(
        "UPDATE tasks SET parent_run_id = ?, depth = ?, payer_id = ? WHERE id = ?",
        *(parent_run_id, depth, payer_id, task.id),
    )


def remember(db: Database, task: StoredTask, outcome: Outcome, failures: int) -> None:
    """Keep what the task's next run, and its next report, depend on."""
    succeeded = outcome.state == "succeeded"
    task.failures = failures
    db.execute(
        """UPDATE tasks SET last_state = ?, last_reason = ?, last_verdict = ?, last_summary = ?, failures = ?,
           gate_state = COALESCE(?, gate_state) WHERE id = ?""",
        *(outcome.state, outcome.reason, outcome.verdict, outcome.summary, failures),
        *(outcome.gate_state if succeeded else None, task.id),
    )
    if succeeded and outcome.gate_lines:
        db.execute_many(
            "INSERT INTO gate_lines (task_id, digest) VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(task.id, line) for line in outcome.gate_lines],
        )


def forgive_failures(db: Database, task: StoredTask) -> None:
    db.execute("UPDATE tasks SET failures = 0 WHERE id = ?", task.id)


def known_gate_lines(db: Database, task_id: int, digests: Sequence[str]) -> set[str]:
    known: set[str] = set()
    for start in range(0, len(digests), 500):
        batch = digests[start : start + 500]
        sql = f"SELECT digest FROM gate_lines WHERE task_id = ? AND digest IN ({marks(batch)})"
        known.update(db.column(sql, task_id, *batch))
    return known


def as_of(db: Database, task_id: int, definition_id: int) -> StoredTask:
    """The task with the definition that one of its runs started with."""
    task = get(db, task_id)
    task.body = db.value("SELECT body FROM definitions WHERE id = ?", definition_id)
    return task
