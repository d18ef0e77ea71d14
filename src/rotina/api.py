"""The Python API. The JSON API serves these same methods."""

import logging
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from rotina.home import Home
from rotina.model.errors import InvalidError, LedgerError, NotFoundError, RefusedError, RotinaError
from rotina.model.records import Event, Item, Run, Spend, Status, Task, TaskDetail, run_number
from rotina.model.text import storable
from rotina.model.transcript import Entry
from rotina.oversight.records import Check, Layer
from rotina.service import (
    catalog,
    conversations,
    events,
    handoffs,
    inbox,
    oversight,
    runs,
    scheduler,
    tasks,
    upkeep,
    worktrees,
)
from rotina.service.context import Context
from rotina.service.handoffs import Draft, Handoff, Sent
from rotina.service.worktrees import Diff, Disposal

__all__ = [
    "Check",
    "Diff",
    "Disposal",
    "Draft",
    "Entry",
    "Event",
    "Handoff",
    "InvalidError",
    "Item",
    "Layer",
    "LedgerError",
    "NotFoundError",
    "RefusedError",
    "Rotina",
    "RotinaError",
    "Run",
    "Sent",
    "Spend",
    "Status",
    "Task",
    "TaskDetail",
    "connect",
]

Folder = str | os.PathLike[str]
OptionValue = Folder | int | bool | Sequence[Folder] | None
Result = TypeVar("Result")


def connect(home: Folder | None = None, *, environment: Mapping[str, str] = os.environ) -> "Rotina":
    """Open a home, by default the command line's. New tasks take their PATH from `environment`."""
    return Rotina(Context.open(None if home is None else Home.at(home), environment))


class Rotina:
    """One home. Threads may share it. Whatever is refused raises a `RotinaError` that says why."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the ledger. The scheduler and its runs go on."""
        self.context.db.close()

    def tasks(self) -> list[Task]:
        """Every task, by name."""
        return catalog.every(self.context)

    def task(self, name: str) -> TaskDetail:
        """One task with its options, in which credentials are masked."""
        return catalog.show(self.context, name)

    def add(self, name: str, /, **options: OptionValue) -> TaskDetail:
        """Add a task. The options are the command line's."""
        return self._served(tasks.add(self.context, name, _as_text(options)))

    def edit(self, name: str, /, **changes: OptionValue) -> TaskDetail:
        """Change the options given. None puts one back to its default."""
        return self._served(tasks.edit(self.context, name, _as_text(changes)))

    def pause(self, name: str) -> Task:
        """Hold future starts. A started run goes on."""
        return tasks.pause(self.context, [name])[0]

    def resume(self, name: str) -> Task:
        """Let a paused task run again, from its next time."""
        return self._served(tasks.resume(self.context, [name])[0])

    def delete(self, name: str) -> None:
        """End future starts. History is kept, and a started run goes on."""
        tasks.delete(self.context, [name])

    def preview(self, when: str, *, tz: str | None = None, count: int = 5) -> list[datetime]:
        """The next runs of a schedule, or of the task with that name."""
        return catalog.preview(self.context, when, now=self.context.now(), tz=tz, count=count)[1]

    def start(self, name: str) -> Run:
        """Queue a run now, and return at once."""
        return self._served(runs.start(self.context, name))

    def run(self, name: str) -> Run:
        """Run a task now, and wait for its end. A run that fails is returned, not raised."""
        runs.check_startable(self.context, name)
        return self.wait(self.start(name).id)

    def wait(self, run: int) -> Run:
        """Block until a run has ended."""
        return runs.wait(self.context, run_number(run))

    def stop(self, name: str) -> Run:
        """End a task's active run. The schedule is left alone."""
        return runs.stop(self.context, name)

    def history(
        self, task: str | None = None, *, problems: bool = False, count: int = 50, before: int | None = None
    ) -> list[Run]:
        """Receipts, newest first. For the next page, `before` is the last id of this one."""
        return runs.recent(self.context, task, problems=problems, most=count, before=before and run_number(before))

    def receipt(self, run: int) -> Run:
        """One run as it stands."""
        return runs.get(self.context, run)

    def log(self, run: int) -> list[Entry]:
        """A run's output, or its conversation with the tool calls."""
        return runs.log(self.context, run)

    def diff(self, run: int) -> Diff:
        """What a run changed in its worktree."""
        found = worktrees.diff(self.context, run_number(run))
        return replace(found, patch=storable(found.patch))

    def keep(self, run: int) -> Disposal:
        """Commit a worktree's changes to its branch, and remove its folder."""
        return worktrees.keep(self.context, run_number(run))

    def discard(self, run: int) -> Disposal:
        """Remove a worktree and its branch."""
        return worktrees.discard(self.context, run_number(run))

    def inbox(self, *, archived_too: bool = False, count: int = 200) -> list[Item]:
        """What waits for an answer, and then the newest."""
        return inbox.items(self.context, archived_too=archived_too, most=count)

    def archive(self, item: str) -> Item:
        """Put an item away. This decides nothing."""
        return inbox.archive(self.context, [item])[0]

    def approve(self, item: str, *, always: bool = False) -> Item:
        """Allow a request. With `always`, the same one from the same task in future too."""
        return self._served(inbox.approve(self.context, item, always=always))

    def deny(self, item: str, why: str | None = None) -> Item:
        """Refuse a request. The run goes on without it, and is told `why`."""
        return inbox.deny(self.context, item, why)

    def answer(self, item: str, text: str) -> Item:
        """Answer an agent's question."""
        return inbox.reply(self.context, item, text)

    def reply(self, run: int, text: str) -> Run:
        """Go on with a finished run's conversation, in a new run."""
        return self._served(conversations.continue_run(self.context, run_number(run), text))

    def emit(self, name: str, data: Any = None, *, event_id: str | None = None) -> Event:
        """Start the tasks that have `on: event:NAME`. An id seen before starts nothing."""
        return self._served(events.emit(self.context, name, data, event_id=event_id))

    def events(self, task: str | None = None, *, count: int = 50) -> list[Event]:
        """Events, newest first, with what each started."""
        return events.recent(self.context, task, most=count)

    def handoffs(self, exchange: Folder | None = None) -> list[Handoff]:
        """The open requests of a shared folder, or of the ledger, and the last 100 closed ones."""
        return handoffs.listing(self.context, _path(exchange)).handoffs

    def handoff(self, request: str, exchange: Folder | None = None) -> Handoff:
        """One request, with its trail."""
        return handoffs.show(self.context, request, _path(exchange))

    def send_handoff(self, draft: Draft, exchange: Folder | None = None) -> Sent:
        """Send a request or, under an id that exists, its next revision."""
        return self._served(handoffs.send(self.context, draft, _path(exchange)))

    def answer_handoff(self, request: str, reply: str | dict[str, Any], exchange: Folder | None = None) -> Handoff:
        """Answer a request with text, or with the keys of retorno.json."""
        return self._served(handoffs.answer(self.context, request, reply, _path(exchange)))

    def use_handoff(
        self,
        request: str,
        note: str,
        exchange: Folder | None = None,
        *,
        refuse: bool = False,
        revision: int | None = None,
    ) -> Handoff:
        """Record how an answer was used, or why it was refused."""
        return handoffs.use(self.context, request, note, _path(exchange), refuse=refuse, revision=revision)

    def release_handoff(self, request: str, exchange: Folder | None = None) -> Handoff:
        """Let a request whose attempt died be tried again."""
        return self._served(handoffs.release(self.context, request, _path(exchange)))

    def status(self) -> Status:
        """Whether a scheduler is ticking, and what it has in hand."""
        return scheduler.status(self.context)

    def usage(self, task: str | None = None, *, days: int = 30) -> list[Spend]:
        """Tokens and cost, by day and task."""
        return upkeep.usage(self.context, task, days=days)

    def doctor(self, task: str | None = None) -> list[Check]:
        """Try what the tasks need, and give the fix for what fails."""
        return oversight.doctor(self.context, task)

    def verify(self, name: str) -> list[Layer]:
        """A task's six layers of proof."""
        return oversight.verify(self.context, name)

    def _served(self, result: Result) -> Result:
        """For a call that has made work: start a scheduler if there is none, as the command line does."""
        if notice := scheduler.ensure(self.context):
            logging.getLogger("rotina").warning(notice)
        return result


def _path(folder: Folder | None) -> str | None:
    return None if folder is None else os.fspath(folder)


def _as_text(options: Mapping[str, object]) -> dict[str, object]:
    def plain(value: object) -> object:
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {name: plain(value) for name, value in options.items()}
