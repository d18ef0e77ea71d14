"""One immutable version of a task: its options and what was resolved when they were saved."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rotina.model.instants import HOUR, MINUTE
from rotina.model.options import HANDOFFS, OPTIONS, TRIGGERS, Options
from rotina.model.permissions import Permissions
from rotina.model.quantities import parse_duration
from rotina.model.schedule import Schedule

TaskKind = Literal["standalone", "project", "heartbeat"]

LONGEST_NAME = 100


def is_task_name(name: str) -> bool:
    is_plain = all(letter.isalnum() or letter in "._-" for letter in name[:LONGEST_NAME])
    return is_plain and name[:1].isalnum() and len(name) <= LONGEST_NAME


class Definition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: Literal[1]
    options: Options
    zone: str
    schedule: Schedule | None = None
    until: int | None = None
    environment: dict[str, str] = {}
    in_worktree: bool = False

    @property
    def kind(self) -> TaskKind:
        if self.options.thread:
            return "heartbeat"
        return "standalone" if self.options.no_project else "project"

    @property
    def is_once(self) -> bool:
        return self.schedule is not None and self.schedule.is_once

    @property
    def words(self) -> str:
        """When it runs, for a person."""
        starts = [self.schedule.words] if self.schedule else []
        return ", and ".join(starts + [f"on {event}" for event in self.options.on]) or "by hand"

    @property
    def grace(self) -> int:
        return parse_duration(self.options.grace) if self.options.grace else MINUTE

    @property
    def timeout(self) -> int | None:
        typed = self.options.timeout
        if typed is None:
            return HOUR
        return None if typed.lower() == "none" else parse_duration(typed)

    @property
    def approval_timeout(self) -> int:
        return parse_duration(self.options.approval_timeout or "8h")

    @property
    def pause_after(self) -> int | None:
        return self.options.pause_after or (5 if self.options.prompt else None)

    def is_over(self, now: int) -> bool:
        """`until` is inclusive, so an occurrence that falls on it still has its grace."""
        return self.until is not None and now > self.until + self.grace

    def continuation(self, permissions: Permissions, schedule: Schedule | None, **changes: Any) -> "Definition":
        """One more turn in a run's conversation: the same place and limits, and none of what started it."""
        dropped = [field for field, option in OPTIONS.items() if option.group in (TRIGGERS, HANDOFFS)]
        dropped += ["when", "limit", "until", "forever", "ping"]
        values = {field: getattr(Options(), field) for field in dropped}
        # Pinned, because a default could be wider for the new task than it was for the run.
        values.update(sandbox=permissions.sandbox, approval=permissions.approval)
        values.update(changes, catch_up=schedule is not None)
        return replace(self, options=replace(self.options, **values), schedule=schedule, until=None)
