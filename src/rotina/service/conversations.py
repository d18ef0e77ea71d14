"""Going on with a conversation: later, now, or in the agent's own program."""

import os
from collections.abc import Mapping

from msgspec import Struct

from rotina import schedules
from rotina.ceiling import load_ceiling
from rotina.ledger import conversations, history, inbox, runs, tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.options import HANDOFFS, OPTIONS, read_values
from rotina.model.records import Item, Run, TaskDetail, run_number
from rotina.model.schedule import Once, Schedule
from rotina.scheduler import due
from rotina.service import catalog, scheduler
from rotina.service import inbox as inbox_service
from rotina.service.context import Context
from rotina.service.defining import draft
from rotina.service.tasks import create
from rotina.zones import local_zone, zone_named

NOT_FOR_FOLLOW_UPS = (
    *"when prompt command limit until forever on filter leave_children pause_after".split(),
    *(field for field, option in OPTIONS.items() if option.group == HANDOFFS),
)


class Resumption(Struct):
    command: list[str]
    folder: str
    environment: dict[str, str]


def follow_up(context: Context, when: str, prompt: str, options: Mapping[str, object] | None = None) -> TaskDetail:
    """A one-off heartbeat. Someone is waiting for it, so it runs however late and always reports."""
    usual = {"thread": "current", "catch_up": True, "report": "always"}
    values = {**read_values(usual), **read_values({**(options or {}), "when": when, "prompt": prompt})}
    zone = zone_named(values["tz"]) if (values.get("tz") or "local").lower() != "local" else local_zone()
    if not schedules.parse(values["when"], zone, context.now()).is_once:
        raise InvalidError(f"'{when}' repeats, and a follow-up happens once. Add a task with --thread instead.")
    made = draft(context, "follow-up", values)
    with context.write() as now:
        task = create(context, tasks.free_name(context.db, "follow-up"), made, now)
    return catalog.detail(context, task)


def reply(context: Context, target: str, text: str) -> Item | Run:
    """Answer an item, or what a run is waiting on, or else go on with a finished run's conversation."""
    if target.lower().startswith("i"):
        item = inbox_service.get(context, target)
        if item.kind in ("approval", "question") or item.run is None:
            return inbox_service.reply(context, target, text)
        return continue_run(context, item.run, text)
    run_id = run_number(target)
    waiting = inbox.undecided(context.db)
    if target.isdecimal() and any(item.id == f"i{run_id}" and item.run != run_id for item in waiting):
        raise InvalidError(f"'{target}' is ambiguous. Write i{run_id} for the inbox item, or r{run_id} for the run.")
    if asked := next((item for item in waiting if item.run == run_id), None):
        return inbox_service.reply(context, asked.id, text)
    return continue_run(context, run_id, text)


def continue_run(context: Context, run_id: int, text: str) -> Run:
    """Queue one more turn in a finished run's conversation, in its folder and within its permissions."""
    if context.by_agent or context.calling_run:
        raise RefusedError("Only a person replies to a run, and not from inside one.")
    db, values = context.db, read_values({"prompt": text, "report": "always"})
    with context.write() as now:
        run, origin = _finished_conversation(context, run_id)
        permissions = load_ceiling(context.home).permissions(origin.definition.options)
        schedule = Schedule(Once(now), origin.zone, now, f"once, in reply to run {run.id}")
        definition = origin.definition.continuation(permissions, schedule, **values, thread=run.thread)
        stem = f"{tasks.get(db, origin.payer).name[:60]}-reply"
        task = tasks.insert(db, tasks.free_name(db, stem), definition, context.user, now)
        tasks.bind_conversation(db, task, run.thread, run.folder)
        tasks.set_route(db, task, tasks.host_route(run.host or db.host))
        tasks.descend(db, task, run.id, 0, origin.payer)
        tasks.move_cursor(db, task, now)
        due.account_for(db, task, now)
        return history.recent(db, task_id=task.id, most=1)[0]


def resumption(context: Context, run_id: int) -> Resumption:
    """How to open a run's conversation in the agent's own terminal program."""
    from rotina.agents.registry import driver_for
    from rotina.config import load_config
    from rotina.processes.supervisor import find_program

    run, task = _finished_conversation(context, run_id)
    if run.host != context.db.host:
        raise RefusedError(f"The conversation of run {run.id} is on {run.host}. Open it there.")
    definition = task.definition
    command = driver_for(definition.options.agent or "", load_config(context.home)).resume_command(run.thread or "")
    folder = run.folder or ""
    if not os.path.isdir(folder):
        if definition.options.project and not definition.in_worktree:
            raise RefusedError(f"The conversation's folder {folder} has gone. Put it back first.")
        # The run's own folder went with it. The agent still finds the conversation by that path.
        folder = definition.options.project or folder
        os.makedirs(folder, 0o700, exist_ok=True)
    environment = {**context.environment, **({} if definition.options.runs_on else definition.environment)}
    return Resumption([find_program(command[0], environment, [folder]), *command[1:]], folder, environment)


def _finished_conversation(context: Context, run_id: int) -> tuple[Run, StoredTask]:
    run, lineage = history.get(context.db, run_id), runs.lineage(context.db, run_id)
    assert lineage is not None
    if run.is_active:
        raise RefusedError(f"Run {run.id} is still {run.state}. Wait for it, or end it with `rotina stop {run.task}`.")
    if not run.thread:
        raise RefusedError(f"Run {run.id} had no conversation with an agent. `rotina log {run.id}` shows its output.")
    return run, tasks.as_of(context.db, lineage.task_id, lineage.definition_id)


class Listener:
    """Hears a task's reports, and those of the follow-ups that its runs ask for, from a point in the inbox on."""

    def __init__(self, context: Context, name: str, position: int | None = None) -> None:
        self._context = context
        self._task_id = tasks.named(context.db, name).id
        self.position = inbox_position(context) if position is None else position
        self.is_over = False  # whether nothing more will come

    def listen(self) -> list[Item] | None:
        """What is new, or the last report of a task that has ended. None while a report is yet to come."""
        db = self._context.db
        # Read between two looks at the inbox's end, so that a report and the task's end are seen together.
        while True:
            position = inbox.last_serial(db)
            task = tasks.get(db, self._task_id)
            family = [task, *conversations.follow_ups(db, task)]
            is_idle = not any(each.is_live or runs.active_of(db, each.id) for each in family)
            news = [item for each in family for item in inbox.after(db, each.id, self.position)]
            if position == inbox.last_serial(db):
                break
        self.position, self.is_over = position, is_idle
        if is_idle and not task.approved:
            raise RefusedError(f"'{task.name}' will not report. {catalog.why_unapproved(self._context, task)}")
        if news:
            return news
        if is_idle and task.state == "completed":
            return next(filter(None, (inbox.last_report(db, each.id) for each in reversed(family))), [])
        if is_idle:
            raise RefusedError(f"'{task.name}' is {task.state}, so it will not report.")
        if not db.is_shared and not self._context.home.has_scheduler():
            raise RefusedError("No scheduler is running, so no report can come. Start one with `rotina service start`.")
        return None


def inbox_position(context: Context) -> int:
    return inbox.last_serial(context.db)


def wait(context: Context, name: str, seconds: float | None = None, *, position: int | None = None) -> list[Item]:
    """Block until the task next reports, and return that. For a task that has ended, its last report."""
    listener = Listener(context, name, position)
    for _ in scheduler.polling(seconds):
        if (news := listener.listen()) is not None:
            return news
    raise RefusedError(f"'{name}' has not reported yet. It goes on; wait again, or look in `rotina inbox` later.")
