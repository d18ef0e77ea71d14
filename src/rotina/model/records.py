"""Tasks, runs and inbox items as users see them, in JSON and in Python alike."""

from datetime import datetime, tzinfo
from typing import Any, Literal, overload

import msgspec
from msgspec import Struct

from rotina.model.definition import TaskKind
from rotina.model.errors import InvalidError
from rotina.model.outcome import RunState, Trigger, VerdictKind
from rotina.model.permissions import Request, Sandbox

TaskState = Literal["active", "paused", "completed"]
ItemKind = Literal["finding", "failure", "missed", "approval", "question", "notice"]
SchedulerState = Literal["running", "stalled", "stopped"]

ACTIVE_STATES = ("queued", "running", "waiting")


class Moment(datetime):
    """An aware datetime whose JSON always has an offset and milliseconds."""


@overload
def moment(instant: int, zone: tzinfo | None = None) -> datetime: ...
@overload
def moment(instant: int | None, zone: tzinfo | None = None) -> datetime | None: ...
def moment(instant: int | None, zone: tzinfo | None = None) -> datetime | None:
    if instant is None:
        return None
    found = Moment.fromtimestamp(instant / 1000, zone)
    return found if zone else found.astimezone()


def _encode_moment(value: datetime) -> str:
    return value.isoformat(timespec="milliseconds")


def to_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=_encode_moment)


def item_number(typed: str | int) -> int:
    return _number(typed, "i", "an inbox item's id, such as i12")


def run_number(typed: str | int) -> int:
    return _number(typed, "r", "a run's id, such as 12")


def _number(typed: str | int, prefix: str, form: str) -> int:
    digits = str(typed).strip().lower().removeprefix(prefix)
    if not (digits.isdecimal() and len(digits) <= 18):
        raise InvalidError(f"'{typed}' is not {form}.")
    return int(digits)


class Task(Struct, kw_only=True):
    name: str
    state: TaskState
    kind: TaskKind
    schedule: str
    timezone: str
    next_run: datetime | None
    limit: int | None
    used: int
    sandbox: Sandbox | None
    needs_attention: bool
    attention: str | None  # why
    agent: str | None
    project: str | None
    thread: str | None
    last_state: RunState | None
    active_state: RunState | None


class TaskDetail(Task, kw_only=True):
    upcoming: list[datetime]
    until: datetime | None
    place: str
    permissions: str
    reports: str
    takes_turns_with: list[str]
    options: dict[str, Any]  # credentials masked
    author: str
    notes: list[str]


class Run(Struct, kw_only=True):
    id: int
    task: str
    trigger: Trigger
    due_at: datetime | None
    last_due_at: datetime | None  # the end of a stretch of misses
    queued_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    state: RunState
    reason: str | None
    occurrences: int
    problem: bool
    summary: str | None
    verdict: VerdictKind | None
    next_step: str | None
    exit_code: int | None
    folder: str | None
    thread: str | None
    enforced_by: str | None
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    poll: dict[str, list[str]] | None
    host: str | None
    parent: int | None

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES


class Item(Struct, kw_only=True):
    id: str  # such as i12, so that it is never taken for a run's
    kind: ItemKind
    task: str | None
    run: int | None
    reason: str | None
    text: str
    count: int
    created_at: datetime
    updated_at: datetime
    archived: bool
    request: Request | None
    deadline: datetime | None
    decision: Literal["allowed", "denied", "expired", "void"] | None
    decided_by: str | None

    @property
    def awaits_answer(self) -> bool:
        return self.kind in ("approval", "question") and self.decision is None


class Spend(Struct, kw_only=True):
    day: str
    task: str
    runs: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Delivery(Struct):
    task: str
    outcome: Literal["pending", "kept", "taken", "filtered", "paused", "own", "too-deep"]
    run: int | None


class Event(Struct, kw_only=True):
    id: str
    name: str
    data: Any
    at: datetime
    replays: int
    deliveries: list[Delivery]


class Hold(Struct):
    agent: str
    reason: str
    until: datetime


class Worker(Struct, kw_only=True):
    host: str
    state: SchedulerState
    labels: list[str]
    pid: int
    ticked_at: datetime


class Status(Struct, kw_only=True):
    scheduler: SchedulerState
    healthy: bool
    pid: int | None
    ticked_at: datetime | None
    home: str
    service_installed: bool
    active_tasks: int
    queued: int
    running: int
    waiting: int
    inbox: int
    next_run: datetime | None
    holds: list[Hold]
    workers: list[Worker]
