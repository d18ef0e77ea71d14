"""Tasks as users see them."""

import os
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import asdict

from rotina.ceiling import Ceiling, load_ceiling
from rotina.config import load_config
from rotina.ledger import approvals, runs, tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.definition import Definition
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.masking import mask_options
from rotina.model.options import Options, set_values
from rotina.model.outcome import RunState
from rotina.model.permissions import Permissions
from rotina.model.quantities import counted, spell_duration
from rotina.model.records import Task, TaskDetail, moment
from rotina.model.variables import api_keys
from rotina.service.context import Context

_MOST_NEIGHBOURS = 10
_MOST_PREVIEWED = 1000
_UNREADABLE = Definition(format=1, options=Options(), zone="UTC")
_REPORTED = {
    None: "findings and problems",
    "findings": "findings and problems",
    "changes": "changes and problems",
    "always": "every run",
    "problems": "problems only",
}


def names(context: Context) -> list[str]:
    return tasks.names(context.db)


def every(context: Context) -> list[Task]:
    return summaries(context, tasks.living(context.db))


def show(context: Context, name: str) -> TaskDetail:
    return detail(context, tasks.named(context.db, name))


def summaries(context: Context, stored: Sequence[StoredTask]) -> list[Task]:
    active = runs.active_states(context.db)
    ceiling: Ceiling | RefusedError
    try:
        ceiling = load_ceiling(context.home)
    except RefusedError as error:
        ceiling = error
    found = [_summary(context, task, active.get(task.id), ceiling) for task in stored]
    if context.db.is_shared:
        from rotina.service.team import absences_of

        for summary, absence in zip(found, absences_of(context, stored), strict=True):
            if absence:
                summary.needs_attention, summary.attention = True, absence
    return found


def _summary(context: Context, task: StoredTask, active: RunState | None, ceiling: Ceiling | RefusedError) -> Task:
    attention, definition, sandbox = task.attention, _UNREADABLE, None
    try:
        definition = task.definition
        sandbox = definition.options.sandbox
        if task.route != tasks.host_route(context.db.host):
            ceiling = Ceiling()  # the one that counts is on the machine that runs it
        if isinstance(ceiling, RefusedError):
            attention = str(ceiling)
        else:
            sandbox = ceiling.permissions(definition.options).sandbox
    except RefusedError as error:
        attention = str(error)
    if not task.approved:
        attention = why_unapproved(context, task)
    elif active == "waiting":
        attention = "A run is waiting for your answer. See `rotina inbox`."
    return Task(
        name=task.name,
        state="completed" if task.state in ("completed", "deleted") else "active" if task.is_live else "paused",
        kind=definition.kind,
        schedule="unreadable" if definition is _UNREADABLE else definition.words,
        timezone=task.zone,
        next_run=moment(task.next_due, task.tzinfo) if task.is_live else None,
        limit=definition.options.limit,
        used=task.used,
        sandbox=sandbox,
        needs_attention=attention is not None,
        attention=attention,
        agent=task.agent,
        project=task.project,
        thread=task.thread,
        last_state=task.last_state,
        active_state=active,
    )


def why_unapproved(context: Context, task: StoredTask) -> str:
    item_id = approvals.awaited_definition(context.db, task.id)
    if item_id is None:
        return f"An agent's version of it was denied. Edit it, or `rotina delete {task.name}`."
    return f"An agent set it up, and a person must approve it: `rotina approve i{item_id}`."


def detail(context: Context, task: StoredTask) -> TaskDetail:
    summary = summaries(context, [task])[0]
    definition = task.definition if task.is_sound else _UNREADABLE
    options, notes, is_here = definition.options, [], task.route == tasks.host_route(context.db.host)
    try:
        ceiling = load_ceiling(context.home) if is_here else Ceiling()
        permissions = describe_permissions(ceiling.permissions(options), definition)
        notes += ceiling.bent_defaults(options)
    except RefusedError:
        permissions = "none: it cannot start"
    if granted := approvals.count_grants(context.db, task.id):
        permissions += f"; {counted(granted, 'request')} approved for always"
    takes_turns = task.project and not task.parallel
    return TaskDetail(
        **asdict(summary),
        upcoming=upcoming(task, 3) if task.is_live else [],
        until=moment(definition.until, task.tzinfo),
        place=_place(definition) + _machine(context, task),
        permissions=permissions,
        reports=_reports(context, options),
        takes_turns_with=tasks.sharing_project(context.db, task, _MOST_NEIGHBOURS) if takes_turns else [],
        options=mask_options(set_values(options)),
        author=task.author,
        notes=notes + _cautions(context, definition),
    )


def upcoming(task: StoredTask, count: int, shown_in: str | None = None) -> list[datetime]:
    from rotina.scheduler.due import following

    found: list[int] = []
    instant = task.next_due
    while instant is not None and len(found) < count and task.is_sound:
        found.append(instant)
        instant = following(task, instant, spending=len(found))
    return [moment(each, ZoneInfo(shown_in or task.zone)) for each in found]


def preview(
    context: Context | None,
    when: str,
    *,
    now: int,
    tz: str | None = None,
    since: str | None = None,
    count: int = 5,
) -> tuple[str, list[datetime]]:
    """A schedule in words and its next runs. With a context, `when` may be a task's name."""
    from rotina import schedules
    from rotina.zones import local_zone, zone_named

    if not 1 <= count <= _MOST_PREVIEWED:
        raise InvalidError(f"Cannot show {count} runs. Ask for 1 to {_MOST_PREVIEWED:,}.")
    task = tasks.find(context.db, when) if context else None
    named = zone_named(tz) if tz and tz.lower() != "local" else None
    zone = named or (task.zone if task else local_zone())
    start = schedules.parse_instant(since, zone) if since else now
    if task:
        from rotina.scheduler.due import following

        if since or (task.next_due is not None and task.next_due <= now):
            task.next_due = following(task, start)
        return task.definition.words, upcoming(task, count, zone)
    schedule = schedules.parse(when, zone, start)
    instants = schedules.upcoming(schedule, start, count)
    return schedule.words, [moment(each, ZoneInfo(schedule.zone)) for each in instants]


def describe_permissions(permissions: Permissions, definition: Definition) -> str:
    if permissions.sandbox == "danger-full-access":
        return "full access, with no sandbox"
    parts = [permissions.sandbox, "with network" if permissions.network else "no network"]
    parts += [f"may write {folder}" for folder in permissions.writable]
    if definition.options.prompt:
        asks = permissions.approval == "on-request" and permissions.may_leave
        waits = spell_duration(definition.approval_timeout)
        parts.append(f"asks you before going further (denied after {waits})" if asks else "never goes further")
    return ", ".join(parts)


def _place(definition: Definition) -> str:
    options = definition.options
    if options.no_project:
        place = "a folder of its own" if options.thread else "a new, empty folder for each run"
    elif definition.in_worktree:
        place = f"a worktree of {options.project}, from {options.base or 'HEAD'}"
    else:
        place = options.project or "nowhere"
    return place


def _machine(context: Context, task: StoredTask) -> str:
    kind, _, name = task.route.partition(":")
    return f", on a worker labelled {name}" if kind == "label" else f", on {name}" if context.db.is_shared else ""


def _reports(context: Context, options: Options) -> str:
    try:
        addresses = len(options.notify) + len(load_config(context.home).notify_urls)
    except InvalidError:
        addresses = len(options.notify)
    also = f" and at {counted(addresses, 'notification URL')}" if addresses else ""
    return f"{_REPORTED[options.report]}, in `rotina inbox`{also}"


def _cautions(context: Context, definition: Definition) -> list[str]:
    from rotina.agents.registry import is_installed

    options, notes = definition.options, []
    passed = {*options.pass_env, *(assignment.partition("=")[0] for assignment in options.env)}
    if withheld := [name for name in api_keys(context.environment) if name not in passed]:
        notes.append(
            f"{', '.join(withheld)} from your shell will not reach a run. If it needs that, use --env-file FILE."
        )
    is_missing = options.agent and not options.runs_on
    if is_missing and not is_installed(options.agent or "", load_config(context.home), definition.environment):
        notes.append(f"{options.agent} is not on the task's PATH, so its runs will fail until it is installed.")
    for event in options.on:
        if event.startswith("task:") and not tasks.find(context.db, event[5:]):
            notes.append(f"There is no task '{event[5:]}' yet, so --on {event} waits for one.")
    if (definition.schedule or options.on) and not options.runs_on and not os.path.exists(context.home.service_link):
        notes.append("No service brings the scheduler back after a reboot. `rotina service install` sets one up.")
    return notes
