"""Turns what a user asked for into a definition, or says why it cannot be one."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rotina import schedules
from rotina.ceiling import Ceiling, load_ceiling
from rotina.config import load_config
from rotina.execution.budgets import check_limits_hold
from rotina.ledger.tasks import StoredTask, host_route
from rotina.model.definition import LONGEST_NAME, Definition, is_task_name
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import spoken
from rotina.model.options import Options, spelled
from rotina.model.permissions import Permissions, is_within
from rotina.model.schedule import Schedule
from rotina.model.variables import harmless_variables
from rotina.service.coherence import check_bounded, check_together, displaced
from rotina.service.context import Context
from rotina.zones import local_zone, zone_named

_PATHS = ("project", "writable", "env_file", "exchange")
_SEEN_IN_PLACE = (*_PATHS, "thread", "sandbox", "workspace", "base", "publish", "runs_on")


class Draft(Struct, frozen=True):
    definition: Definition
    permissions: Permissions
    keeps_schedule: bool  # and so its anchor and its next time
    drafted_at: int
    conversation_folder: str | None  # of the existing conversation that it wakes


def check_name(name: str) -> None:
    if not is_task_name(name):
        raise InvalidError(
            f"'{name[:LONGEST_NAME]}' cannot be a task's name. Use up to {LONGEST_NAME} letters, digits, dots, "
            "dashes and underscores, beginning with a letter or digit."
        )


def draft(
    context: Context,
    name: str,
    changes: Mapping[str, Any],
    previous: StoredTask | None = None,
    *,
    refresh_environment: bool = False,
) -> Draft:
    """`changes` is as `read_values` gives it. Nothing is written."""
    before = previous.definition if previous else None
    options = replace(before.options, **{**displaced(changes), **changes}) if before else Options(**changes)
    check_together(name, options)
    if changes.get("notify") or changes.get("ping"):
        from rotina.service.oversight import check_addresses

        check_addresses(changes.get("notify") or (), changes.get("ping"))
    elsewhere = previous is not None and _stays_elsewhere(context, previous, options, refresh_environment)
    if before and before.options.runs_on and not options.runs_on:  # it comes to this machine
        changes, refresh_environment = {**{path: getattr(options, path) for path in _PATHS}, **changes}, True
    environment = before.environment if before and not refresh_environment else None
    environment = environment or harmless_variables(context.environment)
    options = options if elsewhere else _with_real_paths(context, options, changes)
    if options.prompt:
        from rotina.service.agents import with_agent

        options = with_agent(context, options, changes, environment, previous)
    conversation_folder = options.project if options.thread not in (None, "new") else None
    if origin := _begun_by_a_run(context, conversation_folder):
        options = replace(options, project=origin.options.project, no_project=origin.options.no_project)
    if not (options.project or options.no_project):
        options = replace(options, project=context.resolve())
    is_here = not (elsewhere or options.runs_on)
    ceiling = load_ceiling(context.home) if is_here or context.by_agent else Ceiling()
    if context.by_agent and options.command and not options.sandbox and (not before or "command" in changes):
        # Full access is the default only for a command that a person wrote.
        options = replace(options, sandbox=ceiling.default_sandbox(Options()))
    permissions = ceiling.permissions(options)
    _check_enforceable(context, options, permissions, is_here=is_here)
    now = context.now()
    definition, keeps_schedule = timed(options, changes, previous, now)
    in_worktree = origin.in_worktree if origin else _in_worktree(options, permissions, changes, before)
    definition = replace(definition, environment=environment, in_worktree=in_worktree)
    check_bounded(definition)
    return Draft(definition, permissions, keeps_schedule, now, conversation_folder)


def _begun_by_a_run(context: Context, conversation_folder: str | None) -> Definition | None:
    """A run's worktree or own folder comes and goes. A task that wakes its conversation makes it as that run did."""
    if conversation_folder and is_within(conversation_folder, context.home.state):
        from rotina.ledger.conversations import last_to_work_in

        return last_to_work_in(context.db, conversation_folder)
    return None


def _stays_elsewhere(context: Context, task: StoredTask, options: Options, refresh_environment: bool) -> bool:
    """Whether it is another machine's own task, whose folders and environment cannot be seen from here."""
    if options.runs_on or task.route == host_route(context.db.host) or not task.route.startswith("host:"):
        return False
    before = task.definition.options
    changed = [spelled(field) for field in _SEEN_IN_PLACE if getattr(options, field) != getattr(before, field)]
    if changed or refresh_environment:
        what = f"--{changed[0]}" if changed else "its environment"
        raise RefusedError(f"'{task.name}' runs on {task.route.removeprefix('host:')}, so change {what} there.")
    return True


def _with_real_paths(context: Context, options: Options, changes: Mapping[str, Any]) -> Options:
    """Resolved once, now: a link that a run swaps in later must not move what the task may write."""
    if options.runs_on:
        return _checked_for_worker(context, options)

    def existing(option: str, typed: str, *, is_folder: bool = True) -> str:
        path = context.resolve(typed)
        if not (os.path.isdir if is_folder else os.path.isfile)(path):
            raise InvalidError(f"{option}: there is no {'folder' if is_folder else 'file'} {path}.")
        return path

    real: dict[str, Any] = {}
    if changes.get("project"):
        real["project"] = existing("--project", changes["project"])
    if changes.get("writable"):
        real["writable"] = tuple(existing("--writable", folder) for folder in options.writable)
    if changes.get("env_file"):
        real["env_file"] = existing("--env-file", changes["env_file"], is_folder=False)
    if changes.get("exchange"):
        real["exchange"] = context.resolve(changes["exchange"])
    if (changes.get("on") or changes.get("no_project")) and options.no_project:
        globs = {event: context.resolve(event[5:]) for event in options.on if event.startswith("file:")}
        real["on"] = tuple(f"file:{globs[event]}" if event in globs else event for event in options.on)
    return replace(options, **real)


def _checked_for_worker(context: Context, options: Options) -> Options:
    if not (options.project or options.no_project):
        raise InvalidError("--runs-on needs --project DIR, as that folder is named on the worker, or --no-project.")
    for path in filter(None, (options.project, options.env_file, options.exchange, *options.writable)):
        if not path.startswith(("/", "~")):
            raise InvalidError(f"'{path}' means nothing on a worker. With --runs-on, begin a path with / or ~.")
    if not context.db.is_shared:
        raise InvalidError("--runs-on needs a shared ledger. Set ROTINA_DATABASE_URL, or leave the option out.")
    return options


def _check_enforceable(context: Context, options: Options, permissions: Permissions, *, is_here: bool) -> None:
    if options.leave_children and permissions.sandbox != "danger-full-access":
        raise InvalidError(
            f"--leave-children cannot work in a {permissions.sandbox} sandbox, which ends with its command. "
            "Give the task full access, or leave the option out."
        )
    if options.prompt and is_here:
        check_limits_hold(options, permissions, load_config(context.home))


def timed(
    options: Options, changes: Mapping[str, Any], previous: StoredTask | None, now: int
) -> tuple[Definition, bool]:
    if options.tz:
        options = replace(options, tz="local" if options.tz.lower() == "local" else zone_named(options.tz))
    zone = previous.zone if previous and "tz" not in changes else None
    zone = zone or (local_zone() if options.tz in (None, "local") else str(options.tz))
    old = previous.schedule if previous else None
    schedule = _schedule(options, changes, old, zone, now)
    until = previous.definition.until if previous and "until" not in changes else None
    if options.until and until is None:
        until = schedules.parse_end(options.until, zone, now)
        first = schedule and schedules.next_after(schedule, now)
        if first and first > until and not previous:
            raise InvalidError(f"--until '{options.until}' is before the first run, {spoken(first)}. Give a later end.")
    zone = schedule.zone if schedule else zone
    return Definition(format=1, options=options, zone=zone, schedule=schedule, until=until), schedule is old


def _schedule(
    options: Options, changes: Mapping[str, Any], old: Schedule | None, zone: str, now: int
) -> Schedule | None:
    if not options.when:
        return None
    if old and "when" not in changes and (old.zone == zone or old.is_once):
        return old
    new = schedules.parse(options.when, zone, now)
    return old if old and (old.rule, old.zone) == (new.rule, new.zone) else new


def _in_worktree(
    options: Options, permissions: Permissions, changes: Mapping[str, Any], before: Definition | None
) -> bool:
    """Decided when the task is saved: a run in a plain folder could make a repository of its own there."""
    decisive = {"workspace", "base", "publish", "project", "no_project", "sandbox", "thread"}
    if before and not decisive & changes.keys() and bool(options.prompt) == bool(before.options.prompt):
        return before.in_worktree
    asked = "--base" if options.base else "--publish" if options.publish else None
    if asked and options.workspace == "local":
        raise InvalidError(f"{asked} needs a worktree. Leave out --workspace local.")
    asked = asked or ("--workspace worktree" if options.workspace == "worktree" else None)
    if options.thread not in (None, "new"):
        if before and options.thread == before.options.thread:
            return before.in_worktree
        if asked:
            raise InvalidError(f"{asked} cannot go with an existing conversation, which is woken in its own folder.")
        return False
    if not asked and (options.workspace or options.command or permissions.sandbox == "read-only"):
        return False
    from rotina.worktrees import is_repository

    is_git = bool(options.project and (options.runs_on or is_repository(options.project)))
    if asked and not is_git:
        raise InvalidError(f"{asked} needs a project in a git repository, and {options.project or 'there'} is none.")
    return is_git
