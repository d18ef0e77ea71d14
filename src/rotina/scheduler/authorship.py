"""Which run, if any, changed a file. The system does not say, so it is whichever was at work and could have."""

import contextlib
import functools
import os

from rotina.ceiling import load_ceiling
from rotina.home import Home
from rotina.ledger import tasks, watched_files
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.ledger.watched_files import Spell
from rotina.model.errors import RefusedError
from rotina.model.instants import wall_clock
from rotina.model.permissions import is_within
from rotina.scheduler.events import IfOwn
from rotina.scheduler.stillness import FILE_CLOCKS_LAG, Stillness


class Authorship:
    """For one batch of changes that `task` watched_files."""

    def __init__(self, home: Home, db: Database, task: StoredTask, stillness: Stillness) -> None:
        self._stillness = stillness
        self._home = home
        self._db = db
        self._task = task
        self._clocks_gap = db.now() - wall_clock() if db.is_shared else 0
        self._writable = functools.cache(self._find_writable)

    def instant(self, path: str, status: os.stat_result | None) -> int:
        """When it changed, by the ledger's clock. For a file that has gone, its folder tells."""
        while status is None:
            path = os.path.dirname(path)
            with contextlib.suppress(OSError):
                status = os.stat(path)
        return status.st_ctime_ns // 1_000_000 + self._clocks_gap

    def cause(self, path: str, instant: int) -> int | None:
        """The task's own run if that could be it, or else the one that is deepest in a chain."""
        possible = [
            spell
            for spell in self._spells
            if spell.started_at - FILE_CLOCKS_LAG <= instant <= (spell.finished_at or instant)
            and any(is_within(path, folder) for folder in self._writable(spell))
        ]
        likeliest = max(possible, key=lambda spell: (spell.task_id == self._task.id, spell.depth), default=None)
        return likeliest.run_id if likeliest else None

    def if_own(self, run_id: int | None, instant: int, status: os.stat_result | None, *, resized: bool) -> IfOwn:
        """A run that was still did not do it. It stays the cause, to bound a loop through a server that it called."""
        activity = self._stillness.by_run.get(run_id or 0)
        if activity and instant - self._clocks_gap in activity.asleep:
            return "pending"
        if activity and status and status.st_size and resized and status.st_mtime_ns // 10**6 in activity.not_writing:
            return "pending"
        return "kept" if status else "own"

    @functools.cached_property
    def _spells(self) -> list[Spell]:
        return watched_files.spells(self._db, self._task.id)

    def _find_writable(self, spell: Spell) -> list[str]:
        task = tasks.as_of(self._db, spell.task_id, spell.definition_id)
        try:
            options = task.definition.options
            sandbox = options.sandbox or load_ceiling(self._home).default_sandbox(options)
        except RefusedError:
            return []  # then it cannot have started
        if sandbox == "danger-full-access" and not task.definition.in_worktree:
            return ["/"]
        in_place = sandbox != "read-only" and not task.definition.in_worktree
        folders = [*options.writable, options.exchange, options.project if in_place else None]
        own = [self._home.state]  # its worktree, its empty folder and ROTINA_STATE
        return own + [os.path.realpath(os.path.expanduser(folder)) for folder in folders if folder]
