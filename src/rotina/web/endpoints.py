"""The JSON API: the Python API's methods, each at an address."""

from collections.abc import Mapping
from typing import Any

import msgspec

from rotina.api import Draft, Rotina, Sent, Status, TaskDetail
from rotina.model.options import OPTIONS, Option, field_named, read_values, spelled
from rotina.service import inbox, scheduler
from rotina.web.operation import Operation, converted

_TYPES = {"text": "string", "flag": "boolean", "count": "integer", "list": "array"}


def add_task(rotina: Rotina, /, name: str, **options: Any) -> TaskDetail:
    """Add a task. With no project, each run gets a new, empty folder."""
    return rotina.add(name, **placed(options, {}))


def edit_task(rotina: Rotina, /, name: str, **changes: Any) -> TaskDetail:
    """Change the options given. null puts one back to its default."""
    return rotina.edit(name, **placed(changes, rotina.task(name).options))


def placed(changes: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """Where the command line would take the current folder, a request has none to give."""
    by_field = {field_named(option): value for option, value in changes.items()}
    wanted = {**{field_named(option): value for option, value in before.items()}, **read_values(changes)}
    has_place = wanted.get("project") or wanted.get("no_project") or (wanted.get("thread") or "new").lower() != "new"
    return by_field if has_place else {**by_field, "no_project": True}


def send_handoff(rotina: Rotina, /, exchange: str | None = None, **draft: Any) -> Sent:
    """Send a request or, under an id that exists, its next revision."""
    return rotina.send_handoff(converted(draft, Draft), exchange)


def archive_all(rotina: Rotina) -> dict[str, int]:
    """Archive all but what waits for an answer."""
    return {"archived": inbox.archive_all(rotina.context)}


def start_scheduler(rotina: Rotina) -> Status:
    """Start a scheduler in the background, unless there is one."""
    scheduler.start(rotina.context)
    return rotina.status()


def _schema(option: Option) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": [_TYPES[option.shape], "null"], "description": option.help}
    if option.choices:
        schema["enum"] = [*option.choices, None]
    return {**schema, "items": {"type": "string"}} if option.shape == "list" else schema


_OPTIONS = {spelled(field): _schema(option) for field, option in OPTIONS.items()}
_DRAFT = msgspec.json.schema(Draft)["$defs"]["Draft"]["properties"]

ENDPOINTS = [
    Operation("GET /api/tasks", Rotina.tasks),
    Operation("POST /api/tasks", add_task, _OPTIONS),
    Operation("GET /api/tasks/{name}", Rotina.task),
    Operation("PATCH /api/tasks/{name}", edit_task, _OPTIONS),
    Operation("DELETE /api/tasks/{name}", Rotina.delete),
    Operation("POST /api/tasks/{name}/run", Rotina.start),
    Operation("POST /api/tasks/{name}/stop", Rotina.stop),
    Operation("POST /api/tasks/{name}/pause", Rotina.pause),
    Operation("POST /api/tasks/{name}/resume", Rotina.resume),
    Operation("GET /api/tasks/{name}/verify", Rotina.verify),
    Operation("GET /api/next", Rotina.preview),
    Operation("GET /api/runs", Rotina.history),
    Operation("GET /api/runs/{run}", Rotina.receipt),
    Operation("GET /api/runs/{run}/log", Rotina.log),
    Operation("GET /api/runs/{run}/diff", Rotina.diff),
    Operation("POST /api/runs/{run}/keep", Rotina.keep),
    Operation("POST /api/runs/{run}/discard", Rotina.discard),
    Operation("POST /api/runs/{run}/reply", Rotina.reply),
    Operation("GET /api/inbox", Rotina.inbox),
    Operation("POST /api/inbox/archive", archive_all),
    Operation("POST /api/inbox/{item}/archive", Rotina.archive),
    Operation("POST /api/inbox/{item}/approve", Rotina.approve),
    Operation("POST /api/inbox/{item}/deny", Rotina.deny),
    Operation("POST /api/inbox/{item}/answer", Rotina.answer),
    Operation("GET /api/events", Rotina.events),
    Operation("POST /api/events", Rotina.emit),
    Operation("GET /api/handoffs", Rotina.handoffs),
    Operation("POST /api/handoffs", send_handoff, _DRAFT),
    Operation("GET /api/handoffs/{request}", Rotina.handoff),
    Operation("POST /api/handoffs/{request}/answer", Rotina.answer_handoff),
    Operation("POST /api/handoffs/{request}/use", Rotina.use_handoff),
    Operation("POST /api/handoffs/{request}/release", Rotina.release_handoff),
    Operation("GET /api/usage", Rotina.usage),
    Operation("GET /api/status", Rotina.status),
    Operation("GET /api/doctor", Rotina.doctor),
    Operation("POST /api/scheduler/start", start_scheduler),
]
