"""When time did not pass as expected: sleep, downtime, a clock put right, a change of zone."""

from collections.abc import Sequence

import msgspec

from rotina import schedules
from rotina.ledger import clock, hosts, inbox, runs, tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import MINUTE, spoken
from rotina.model.quantities import counted, spell_duration
from rotina.scheduler import due

# After a shorter step the schedules simply wait for the clock to catch up.
LONG_STEP_BACK = 5 * MINUTE


def expire_queue(db: Database, routes: Sequence[str], away: int, now: int) -> None:
    """A run left queued while nothing was there to start it is as late as one that fell due meanwhile."""
    unattended = dict.fromkeys(routes, away)
    for other in hosts.every(db):
        gone = 0 if other.is_ticking(now) else now - other.ticked_at
        for route in unattended.keys() & other.routes if other.name != db.host else ():
            unattended[route] = min(unattended[route], gone)
    for run, task in runs.queued(db, routes):
        with due.isolated(db, task, now):
            if run.due_at is None or min(unattended[task.route], now - run.due_at) <= task.definition.grace:
                continue
            superseded = task.next_due is not None and task.next_due <= now
            if task.definition.options.catch_up and not superseded:
                continue
            due.miss_queued(db, run, task, now)
            due.conclude(db, task, now)


def correct_step_back(db: Database, now: int) -> None:
    """Look at the clock, and if it has been put back by much, undo what was recorded under the wrong one."""
    step = clock.advance(db, now)
    if step <= LONG_STEP_BACK:
        return
    voided = 0
    for task in tasks.living(db):
        with due.isolated(db, task, now):
            if task.schedule:
                voided += _take_back(db, task, now)
    clock.rewind(db, now)
    text = (
        f"The clock went back by {spell_duration(step)}, to {spoken(now)}. Every task's next run was worked out "
        f"anew, and {counted(voided, 'occurrence')} recorded under the wrong clock will now happen after all."
    )
    inbox.post(db, "notice", text, now, reason="clock")


def _take_back(db: Database, task: StoredTask, now: int) -> int:
    """Void and refund what the task has on record for the future and did not start."""
    schedule, refund = task.schedule, 0
    assert schedule is not None
    ended_itself = task.definition.kind == "heartbeat" and task.last_verdict in ("finished", "gave-up")
    for stretch in runs.unstarted_after(db, task.id, now):
        if stretch.first > now:
            runs.void(db, stretch.id, now)
            refund += stretch.occurrences
        else:
            then = tasks.as_of(db, task.id, stretch.definition_id).schedule or schedule
            past = schedules.span(then, stretch.first, now, stretch.occurrences - 1)
            runs.trim(
                db,
                stretch.id,
                past.last,
                past.count,
                due.describe_misses(task, stretch.first, past.last, past.count),
            )
            refund += stretch.occurrences - past.count
        inbox.archive_misses(db, stretch.id, now)
    if task.defined_at > now and not schedule.is_once:
        task = _anchored_anew(db, task, now)
    is_owed = task.next_due is not None and task.next_due <= now
    tasks.move_cursor(db, task, task.next_due, spent=-refund)
    if not is_owed and (task.next_due is not None or (refund and not ended_itself)):
        tasks.move_cursor(db, task, _next_unstarted(db, task, now))
        if task.state == "completed" and task.next_due is not None:
            tasks.set_state(db, task, "active")
    return refund


def _next_unstarted(db: Database, task: StoredTask, now: int) -> int | None:
    instant = due.following(task, now)
    while instant is not None and (taken := runs.first_accounted(db, task.id, instant)) and taken.first <= instant:
        instant = due.following(task, taken.last)
    return instant


def _anchored_anew(db: Database, task: StoredTask, now: int) -> StoredTask:
    """An interval that was set up under the wrong clock would wait for that clock's time."""
    schedule = task.definition.schedule
    if schedule is None or schedule.anchor <= now or not task.approved:
        return task
    schedule = msgspec.structs.replace(schedule, anchor=now)
    definition = msgspec.structs.replace(task.definition, schedule=schedule, zone=task.zone)
    return tasks.redefine(db, task, definition, task.author, now)


def follow_zone(db: Database, zone: str, now: int) -> None:
    """Move the tasks with `--tz local` to the zone that the computer is in now."""
    for task in tasks.travelled(db, zone):
        with due.isolated(db, task, now):
            due.account_for(db, task, now)
            tasks.move_zone(db, task, zone)
            if task.next_due is not None and not task.definition.is_once:
                tasks.move_cursor(db, task, due.following(task, now))
                due.conclude(db, task, now)
