"""Keeps a worktree and its row in the ledger in step, so that a crash at any point loses track of nothing."""

import contextlib
import functools
import os

from rotina.home import Home
from rotina.ledger import worktrees
from rotina.ledger.database import Database
from rotina.ledger.worktrees import StoredWorktree
from rotina.model.errors import RunError
from rotina.processes.control import Control, HaltedError
from rotina.processes.supervisor import Supervisor
from rotina.worktrees import files, is_repository, loan
from rotina.worktrees.changes import Changes, find_changes
from rotina.worktrees.git import Git
from rotina.worktrees.repository import Repository
from rotina.worktrees.worktree import remove

PATIENCE_SECONDS = 600


def exclusively(home: Home, control: Control) -> contextlib.AbstractContextManager[None]:
    """Held to read a resting worktree's row and act on it, since a run may be about to re-enter it."""
    os.makedirs(home.path("worktrees"), 0o700, exist_ok=True)
    return files.locked(home.path("worktrees"), control)


class Custody:
    def __init__(self, db: Database, supervisor: Supervisor, stored: StoredWorktree) -> None:
        self.stored = stored
        self.worktree = stored.worktree
        self._db = db
        self._supervisor = supervisor

    @functools.cached_property
    def repository(self) -> Repository:
        return Repository(self._supervisor, self.stored.environment, self._checkout())

    @functools.cached_property
    def git(self) -> Git:
        return self.worktree.open(self.repository)

    @property
    def has_files(self) -> bool:
        return not self.stored.disposable and os.path.isdir(self.worktree.top)

    def save(self) -> None:
        with self._db.write():
            worktrees.save(self._db, self.stored)

    def examine(self) -> Changes:
        loan.take_back(self.repository, self.worktree)
        return find_changes(self.git, self.worktree)

    def put_away(self, *, stays: bool) -> str | None:
        """Remove it if it is unchanged, unless it `stays`. Returns what a person has yet to be told."""
        stored = self.stored
        try:
            changes = None if stored.disposable else self.examine()
            if not changes and (stored.disposable or not stays):
                self.dispose()
                return None
            words, signature = (changes.describe(), changes.signature) if changes else ("", "")
        except (RunError, OSError, HaltedError) as error:
            words = signature = f"unknown ({str(error).rstrip('.')})"
        is_news = signature not in ("", stored.signature)
        stored.state = "changed" if signature else "idle"
        stored.changes, stored.signature = words, signature
        self.save()
        return self._notice() if is_news else None

    def clear(self) -> None:
        """Remove it from the disk and from git, and leave its row."""
        self.stored.disposable = True
        self.save()
        repository = self.repository if os.path.isdir(self.worktree.common) else None
        remove(repository, self.worktree, leaving=self.stored.kept)

    def dispose(self) -> None:
        self.clear()
        self.stored.state = "kept"
        with self._db.write():
            (worktrees.save if self.stored.kept else worktrees.forget)(self._db, self.stored)

    def _checkout(self) -> str:
        """A project that was itself a linked worktree may have gone while its repository is still there."""
        for folder in (self.worktree.checkout, os.path.dirname(self.worktree.common)):
            if os.path.lexists(os.path.join(folder, ".git")) and is_repository(folder):
                return folder
        raise RunError("git", f"The repository at {self.worktree.checkout} has gone. Put it back.")

    def _notice(self) -> str:
        stored, run = self.stored, self.stored.run_id
        published = f"Published: {stored.published}\n" if stored.published else ""
        return (
            f"{published}Changes in the worktree {self.worktree.top}: {stored.changes}.\n"
            f"`rotina diff {run}` shows them, `rotina keep {run}` leaves them on the branch "
            f"{self.worktree.branch}, and `rotina discard {run}` drops them."
        )
