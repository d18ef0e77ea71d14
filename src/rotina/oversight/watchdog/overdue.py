"""What the ledger expected and has neither a result nor a live run for."""

from msgspec import Struct

from rotina import schedules
from rotina.home import Home
from rotina.ledger import hosts, tasks, watches
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.ledger.watches import Unfinished
from rotina.model.instants import spoken
from rotina.model.records import moment
from rotina.oversight.records import Alarm


class Overdue(Struct):
    alarm: Alarm
    subject: str
    upto: int  # the latest occurrence that it covers; a later one is news again
    task: StoredTask | None = None


def in_ledger(home: Home, db: Database, now: int, deadline: int) -> list[Overdue]:
    """A task's cursor moves in the transaction that writes its receipt, so no history needs reading."""
    cutoff, every = now - deadline, hosts.every(db)
    is_there = home.has_scheduler()
    ticking = {host.name for host in every if host.is_ticking(now) and (is_there or host.name != db.host)}
    if is_there:
        cause = f"The scheduler is stuck. See {home.scheduler_log}, then `rotina service stop` and `start` it."
    else:
        cause = "No scheduler is running. Start one with `rotina service start`."
    found = [_unstarted(task, cutoff, cause) for task in tasks.due(db, cutoff)]
    for run in watches.unfinished(db, cutoff):
        if run.state == "queued":
            task = tasks.get(db, run.task_id)
            found.append(_queued(run, task, _why_queued(task, every, ticking) if ticking else cause))
        elif run.host not in ticking:
            elsewhere = f"{run.host} is silent. Start its scheduler, or `rotina release {run.id}` if it is gone."
            found.append(_abandoned(run, tasks.get(db, run.task_id), cause if run.host == db.host else elsewhere))
    covered = {each.task.id for each in found if each.task}
    for task in watches.listeners(db, cutoff):
        own = [host for host in every if task.route in host.routes]
        last_tick = max((host.ticked_at for host in own), default=0)
        if task.id not in covered and last_tick <= cutoff and not any(host.name in ticking for host in own):
            found.append(_unheard(task, last_tick, hosts.why_unserved(task.route) if db.is_shared else cause))
    return found


def _unstarted(task: StoredTask, cutoff: int, cause: str) -> Overdue:
    first = task.next_due
    assert first is not None
    owed = schedules.Span(1, first, None)
    if task.is_sound and task.schedule:
        limit, until = task.definition.options.limit, task.definition.until
        owed = schedules.span(task.schedule, first, min(cutoff, until or cutoff), limit and limit - task.used)
    text = f"The run due {spoken(owed.last, task.tzinfo)} never started"
    if owed.count > 1:
        text += f", nor did {owed.count - 1:,} before it, from {spoken(first, task.tzinfo)}"
    alarm = Alarm(
        kind="unstarted",
        task=task.name,
        due_at=moment(first, task.tzinfo),
        occurrences=owed.count,
        text=f"{text}. {cause}",
    )
    return Overdue(alarm, f"unstarted:{task.id}", owed.last, task)


def _queued(run: Unfinished, task: StoredTask, cause: str) -> Overdue:
    text = f"Run {run.id} has been queued since {spoken(run.since, task.tzinfo)} and has not started. {cause}"
    alarm = Alarm(kind="queued", task=task.name, run=run.id, due_at=moment(run.due_at, task.tzinfo), text=text)
    return Overdue(alarm, f"queued:{task.id}", run.since, task)


def _why_queued(task: StoredTask, every: list[hosts.Host], ticking: set[str]) -> str:
    if any(host.name in ticking and task.route in host.routes for host in every):
        return "Other runs hold its project or every slot: see `rotina list`, and `rotina stop NAME` if one hangs."
    return hosts.why_unserved(task.route)


def _abandoned(run: Unfinished, task: StoredTask, cause: str) -> Overdue:
    text = f"Run {run.id} started {spoken(run.since, task.tzinfo)} and has no result. {cause}"
    alarm = Alarm(kind="abandoned", task=task.name, run=run.id, due_at=moment(run.due_at, task.tzinfo), text=text)
    return Overdue(alarm, f"abandoned:{task.id}", run.since, task)


def _unheard(task: StoredTask, last_tick: int, cause: str) -> Overdue:
    since = max(last_tick, task.defined_at)
    text = f"Nothing has listened for its events since {spoken(since, task.tzinfo)}. {cause}"
    return Overdue(Alarm(kind="unheard", task=task.name, text=text), f"unheard:{task.id}", since, task)
