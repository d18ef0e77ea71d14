"""Accounts for every occurrence exactly once, in the transaction that advances the schedule."""

import contextlib
from collections.abc import Iterator

from rotina import schedules
from rotina.ledger import events, hosts, inbox, runs, tasks
from rotina.ledger.database import Database
from rotina.ledger.runs import ActiveRun
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import LedgerError
from rotina.model.instants import spoken
from rotina.model.outcome import EndState
from rotina.model.quantities import counted


def record_due(db: Database, now: int) -> None:
    for task in tasks.due(db, now):
        with isolated(db, task, now):
            account_for(db, task, now)
    for task in tasks.ended_by_date(db, now):
        with isolated(db, task, now):
            run = runs.active_of(db, task.id)
            if run and run.trigger != "manual" and task.definition.is_over(now):
                skip(db, run, task, "until", "The task's --until passed while this run was queued.", now)
            conclude(db, task, now)


def account_for(db: Database, task: StoredTask, now: int) -> None:
    """Queue, skip or record as missed all that the task is owed, and move its cursor past `now`."""
    while task.is_live and task.next_due is not None and task.next_due <= now:
        taken = runs.first_accounted(db, task.id, task.next_due)
        if taken and taken.first <= task.next_due:
            tasks.move_cursor(db, task, following(task, taken.last))
        elif taken and taken.first <= now:
            _account_for_stretch(db, task, taken.first - 1, now, may_run=False)
        else:
            _account_for_stretch(db, task, now, now, may_run=True)
    conclude(db, task, now)


def _account_for_stretch(db: Database, task: StoredTask, end: int, now: int, *, may_run: bool) -> None:
    definition, schedule, first = task.definition, task.schedule, task.next_due
    assert schedule is not None
    assert first is not None
    limit = definition.options.limit
    owed = schedules.span(schedule, first, min(end, definition.until or end), limit and limit - task.used)
    tasks.move_cursor(db, task, following(task, owed.last, spending=owed.count), spent=owed.count)
    in_time = now - owed.last <= definition.grace or (definition.options.catch_up and not definition.is_over(now))
    if not (may_run and in_time):
        miss(db, task, first, owed.last, owed.count, now)
        return
    if owed.before_last is not None:
        miss(db, task, first, owed.before_last, owed.count - 1, now)
    _queue(db, task, owed.last, now)


def _queue(db: Database, task: StoredTask, due_at: int, now: int) -> None:
    active = runs.active_of(db, task.id)
    if active and active.state == "queued" and active.trigger != "manual":
        _give_way(db, active, task, now)
    elif active:
        summary = f"Run {active.id} was still {active.state}."
        run_id = runs.record_unstarted(
            db, task, "skipped", "overlap", summary, now, first=due_at, last=due_at, occurrences=1
        )
        _tell_if_last(db, task, run_id, "overlap", summary, now)
        return
    runs.enqueue(db, task, "schedule", now, due_at=due_at)


def _give_way(db: Database, run: ActiveRun, task: StoredTask, now: int) -> None:
    if run.due_at is not None and not hosts.anyone_starts(db, task.route, now):
        miss_queued(db, run, task, now)
    else:
        summary = "Its project or a slot was still taken when the next occurrence took its place."
        runs.drop_queued(db, run.id, "skipped", "busy", summary, now, problem=run.trigger == "schedule")


def following(task: StoredTask, after: int, *, spending: int = 0) -> int | None:
    """The task's next occurrence, if its limit and its end leave one."""
    definition, schedule = task.definition, task.schedule
    limit = definition.options.limit
    if schedule is None or (limit is not None and task.used + spending >= limit):
        return None
    instant = schedules.next_after(schedule, after)
    return None if instant is None or instant > (definition.until or instant) else instant


def miss(db: Database, task: StoredTask, first: int, last: int, count: int, now: int) -> None:
    summary = describe_misses(task, first, last, count)
    run_id = runs.record_unstarted(db, task, "missed", "late", summary, now, first=first, last=last, occurrences=count)
    tell_of_miss(db, task, run_id, summary, now)


def miss_queued(db: Database, run: ActiveRun, task: StoredTask, now: int) -> None:
    """While a machine is away the others queue its runs one by one, and their misses still make one stretch."""
    assert run.due_at is not None
    schedule, before = task.schedule, runs.misses_before(db, task, run.due_at)
    if schedule and before and schedules.next_after(schedule, before.last) == run.due_at:
        run_id, summary = before.id, describe_misses(task, before.first, run.due_at, before.occurrences + 1)
        runs.void(db, run.id, now)
        runs.trim(db, run_id, run.due_at, before.occurrences + 1, summary)
    else:
        run_id, summary = run.id, describe_misses(task, run.due_at, run.due_at, 1)
        drop(db, run, task, "missed", "late", summary, now, problem=True)
    tell_of_miss(db, task, run_id, summary, now)


def describe_misses(task: StoredTask, first: int, last: int, count: int) -> str:
    if count == 1:
        return f"Missed the run due {spoken(first, task.tzinfo)}: nothing was there to start it in time."
    return (
        f"Missed {counted(count, 'run')} due from {spoken(first, task.tzinfo)} to {spoken(last, task.tzinfo)}: "
        "nothing was there to start them in time."
    )


def tell_of_miss(db: Database, task: StoredTask, run_id: int, summary: str, now: int) -> None:
    inbox.post(db, "missed", summary, now, task_id=task.id, run_id=run_id, subject=f"missed:{task.id}")


def skip(
    db: Database,
    run: ActiveRun,
    task: StoredTask,
    reason: str,
    summary: str,
    now: int,
    *,
    problem: bool = True,
) -> None:
    """Pass over a queued run."""
    if run.state == "queued":
        drop(db, run, task, "skipped", reason, summary, now, problem=problem)
        if problem:
            _tell_if_last(db, task, run.id, reason, summary, now)


def drop(
    db: Database,
    run: ActiveRun,
    task: StoredTask,
    state: EndState,
    reason: str | None,
    summary: str,
    now: int,
    *,
    problem: bool,
) -> None:
    runs.drop_queued(db, run.id, state, reason, summary, now, problem=problem)
    if run.trigger == "event" and task.is_live:
        events.keep_for_later(db, task.id)  # or they would queue it again at once


def _tell_if_last(db: Database, task: StoredTask, run_id: int, reason: str, summary: str, now: int) -> None:
    """With no later occurrence to make up for it, a skip is news."""
    if task.next_due is None:
        inbox.post(db, "notice", f"A run was skipped. {summary}", now, task_id=task.id, run_id=run_id, reason=reason)


def has_run_out(task: StoredTask, now: int) -> bool:
    definition = task.definition
    options = definition.options
    if task.next_due is not None:
        return False
    if options.limit is not None and task.used >= options.limit:
        return True
    if options.on:
        return definition.until is not None and now > definition.until
    return definition.schedule is not None


def conclude(db: Database, task: StoredTask, now: int) -> None:
    """Complete a task that has no occurrence left, once its last run has ended."""
    if not task.is_live or not has_run_out(task, now) or runs.has_active(db, task.id):
        return
    tasks.set_state(db, task, "completed")
    if task.definition.kind == "heartbeat" and not task.definition.is_once:
        text = (
            f"The heartbeat ran out after {counted(task.used, 'wake-up')}, and what it watched had not finished. "
            f"Look for yourself, or watch on with `rotina edit {task.name}` and a new --limit or --until."
        )
        inbox.post(db, "notice", text, now, task_id=task.id, reason="ran-out")


def pause(db: Database, task: StoredTask, now: int, attention: str | None = None) -> None:
    tasks.set_state(db, task, "paused", attention)
    skip_automatic(db, task, "paused", "The task was paused while this run was queued.", now)
    if attention:
        text = f"Rotina paused this task. {attention}"
        inbox.post(db, "notice", text, now, task_id=task.id, reason="paused")


def skip_automatic(db: Database, task: StoredTask, reason: str, summary: str, now: int) -> None:
    run = runs.active_of(db, task.id)
    if run and run.trigger != "manual":
        skip(db, run, task, reason, summary, now, problem=False)


@contextlib.contextmanager
def isolated(db: Database, task: StoredTask, now: int) -> Iterator[None]:
    """Set aside a task that cannot be worked out, so that it never stops the others."""
    try:
        yield
    except LedgerError:
        raise
    except Exception as error:
        why = str(error) if isinstance(error, tasks.DamagedTaskError) else f"It cannot be scheduled: {error!r}."
        if (run := runs.active_of(db, task.id)) and run.state == "queued":
            drop(db, run, task, "failed", "setup", why, now, problem=True)
        if task.state == "active":
            pause(db, task, now, why)
