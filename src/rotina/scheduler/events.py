"""Takes events in, and turns those that wait into runs."""

import os
from collections.abc import Sequence
from typing import Literal

import msgspec

from rotina.ledger import events, hosts, inbox, runs, tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.limits import MAX_CHAIN_DEPTH, check_size
from rotina.model.text import storable
from rotina.scheduler import due

# Dropped; handed to the next run without starting one; or taken like any other.
IfOwn = Literal["own", "kept", "pending"]


def listeners_here(db: Database, pattern: str) -> list[StoredTask]:
    """The live tasks that this machine may run and that listen to a topic like `pattern`, such as `file:%`."""
    listening = [task for task in events.subscribed(db, pattern) if task.is_live and task.is_sound]
    host = hosts.this(db) if listening else None
    routes = tasks.routes_of(db.host, host.labels.split() if host else ())
    return [task for task in listening if task.route in routes]


def publish(
    db: Database,
    topic: str,
    data: object,
    now: int,
    *,
    key: str | None = None,
    parent_run_id: int | None = None,
    listeners: Sequence[StoredTask] | None = None,
    if_own: IfOwn = "own",
) -> int:
    """Record an event and what it means for each task that listens. A replayed `key` is only counted.

    `topic` is spelled as in `--on`. `parent_run_id` is the run that caused it, if one did. Where that is
    only a guess, `if_own` says what becomes of the event for that run's own task.
    """
    encoded = msgspec.json.encode(data)
    check_size("The event", len(encoded))
    cause = runs.lineage(db, parent_run_id) if parent_run_id else None
    cause_task, depth = (cause.task_id, cause.depth + 1) if cause else (None, 0)
    key = storable(key) if key else os.urandom(8).hex()
    event_id, is_replay = events.insert(db, topic, key, encoded.decode(), parent_run_id, depth, now)
    if is_replay:
        return event_id
    for task in events.listeners(db, topic) if listeners is None else listeners:
        with due.isolated(db, task, now):
            outcome = _outcome(task, data, if_own if task.id == cause_task else "pending", depth, now)
            events.deliver(db, event_id, task.id, outcome)
            if outcome == "too-deep":
                text = f"Not started on {topic}: the chain of runs has reached its depth limit of {MAX_CHAIN_DEPTH}."
                inbox.post(db, "notice", text, now, task_id=task.id, run_id=parent_run_id, reason="depth")
    return event_id


def _outcome(task: StoredTask, data: object, at_best: IfOwn, depth: int, now: int) -> str:
    if not matches(task.definition.options.filter, data):
        return "filtered"
    if at_best != "pending":
        return at_best
    if not task.is_live or due.has_run_out(task, now):
        return "paused"
    return "too-deep" if depth > MAX_CHAIN_DEPTH else "pending"


def matches(filters: Sequence[str], data: object) -> bool:
    """Every key must match, and a key given twice may match either value. `a.b` looks inside `a`."""
    wanted: dict[str, set[str]] = {}
    for condition in filters:
        key, _, value = condition.partition("=")
        wanted.setdefault(key.strip(), set()).add(value.strip())
    return all(_spellings(data, key) & values for key, values in wanted.items())


def _spellings(data: object, key: str) -> set[str]:
    for part in [key] if isinstance(data, dict) and key in data else key.split("."):
        if not isinstance(data, dict) or part not in data:
            return set()
        data = data[part]
    found = data if isinstance(data, list) else [data]
    return {each if isinstance(each, str) else msgspec.json.encode(each).decode() for each in found}


def wake_listeners(db: Database, now: int) -> None:
    """One run takes all the events that wait for its task."""
    for task in events.tasks_to_wake(db):
        with due.isolated(db, task, now):
            if due.has_run_out(task, now):
                due.conclude(db, task, now)
                continue
            parent_id, depth = events.nearest_cause(db, task.id)
            runs.enqueue(db, task, "event", now, parent_id=parent_id, depth=depth)
            if task.schedule is None:  # with no schedule, --limit has only these to count
                tasks.move_cursor(db, task, None, spent=1)
