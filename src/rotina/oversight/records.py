"""What oversight finds, as users see it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

AlarmKind = Literal["unstarted", "queued", "abandoned", "unheard", "receipt", "request", "exchange", "ledger"]
LayerName = Literal["prepared", "manual", "configured", "fired", "event", "used"]


class Alarm(Struct, kw_only=True):
    kind: AlarmKind
    task: str | None = None
    run: int | None = None
    due_at: datetime | None = None  # the first occurrence that it is about
    occurrences: int = 1
    text: str
    new: bool = False  # whether this look is the one that told of it


class Watch(Struct):
    alarms: list[Alarm]
    notes: list[str]


class Check(Struct, kw_only=True):
    check: str
    task: str | None = None
    status: Literal["ok", "warning", "problem"]
    text: str
    fix: str | None = None


class Layer(Struct):
    layer: LayerName
    status: Literal["proved", "unproved", "not-applicable"]
    evidence: str


class Sending(Struct, kw_only=True):
    """How one inbox item or ping stands with one target."""

    item: str | None
    run: int | None
    task: str | None
    signal: str | None
    target: str  # masked
    state: Literal["pending", "sent", "failed"]
    attempts: int
    created_at: datetime
    next_try: datetime | None
    ended_at: datetime | None
    error: str | None


class Trial(Struct, kw_only=True):
    target: str  # masked
    source: str
    sent: bool
    error: str | None


class Installation(Struct, kw_only=True):
    manager: str
    files: list[str]
    started: bool
    notes: list[str]
