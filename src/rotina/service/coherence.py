"""Which options go together."""

from collections.abc import Mapping
from typing import Any

from rotina import schedules
from rotina.model.definition import Definition
from rotina.model.errors import InvalidError
from rotina.model.options import Options, spelled
from rotina.model.schedule import Calendar

_FOR_PROMPTS = (
    *("agent", "model", "effort", "thread", "mcp"),
    *("allow", "deny", "approval_timeout", "run_budget", "day_budget"),
)
_EXCLUSIVE = (
    ("prompt", "command"),
    ("project", "no_project"),
    ("consume", "collect"),
    ("leave_children", "consume"),
    ("leave_children", "collect"),
    ("limit", "forever"),
    ("until", "forever"),
)
_NEEDS = {
    **dict.fromkeys(_FOR_PROMPTS, ("prompt",)),
    "leave_children": ("command",),
    "filter": ("on",),
    "exchange": ("consume", "collect", "prompt"),
    "limit": ("when", "on"),
    "until": ("when", "on"),
}
_LISTENERS = {"request": "consume", "return": "collect"}


def displaced(changes: Mapping[str, Any]) -> dict[str, Any]:
    """What an edit unsets by setting its opposite: a new --command ends the old --prompt and its options."""
    gone = [old for pair in _EXCLUSIVE for new, old in (pair, pair[::-1]) if changes.get(new)]
    gone += _FOR_PROMPTS if changes.get("command") else ["leave_children"] if changes.get("prompt") else []
    return {field: getattr(Options(), field) for field in gone}


def check_together(name: str, options: Options) -> None:
    if not (options.prompt or options.command):
        raise InvalidError("A task needs something to do. Give --prompt TEXT or --command CMD.")
    for one, other in _EXCLUSIVE:
        if getattr(options, one) and getattr(options, other):
            raise InvalidError(f"--{spelled(one)} and --{spelled(other)} exclude each other. Give one of them.")
    for field, needed in _NEEDS.items():
        if getattr(options, field) and not any(getattr(options, each) for each in needed):
            wanted = " or ".join(f"--{spelled(each)}" for each in needed)
            raise InvalidError(f"--{spelled(field)} has no meaning without {wanted}. Add that, or leave it out.")
    for event, role in _LISTENERS.items():
        if event in options.on and not getattr(options, role):
            raise InvalidError(f"--on {event} has no meaning without --{role} NAME. Add that, or leave it out.")
    if f"task:{name}" in options.on:
        raise InvalidError(f"--on task:{name} would start the task on its own end. Use --when to repeat it.")


def check_bounded(definition: Definition) -> None:
    """What calls a model often, or for as long as a conversation lives, must say when it ends."""
    options, schedule = definition.options, definition.schedule
    if not options.prompt or options.limit or options.until or options.forever:
        return
    ends_itself = schedule is None or schedule.is_once
    if schedule and isinstance(schedule.rule, Calendar):
        ends_itself = schedule.rule.count is not None or schedule.rule.end is not None
    if options.thread and (options.on or not ends_itself):
        what = "A heartbeat"
    elif schedule and not ends_itself and schedules.is_more_often_than_hourly(schedule):
        what = "A prompt that runs more often than hourly"
    else:
        return
    raise InvalidError(f"{what} would spend without end. Give it --limit N, --until WHEN or --forever.")
