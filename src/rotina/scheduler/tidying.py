"""Removes the unchanged worktree of a heartbeat that has ended."""

import contextlib
import threading

from rotina.home import Home
from rotina.ledger import inbox, worktrees
from rotina.ledger.database import Database
from rotina.model.errors import RotinaError
from rotina.processes.supervisor import supervised


class WorktreeTidying:
    def __init__(self, home: Home, db: Database) -> None:
        self._home = home
        self._db = db
        self._worker: threading.Thread | None = None

    def attend(self, now: int) -> int | None:
        if self._worker and self._worker.is_alive():
            return now + 1000
        if worktrees.abandoned(self._db):
            self._worker = threading.Thread(target=self._tidy, daemon=True)
            self._worker.start()
        return None

    def close(self) -> None:
        if self._worker:
            self._worker.join()

    def _tidy(self) -> None:
        from rotina.execution.custody import PATIENCE_SECONDS, Custody, exclusively

        db = self._db
        with (
            contextlib.suppress(RotinaError),  # the rows stay, so the next look tries again
            supervised("Tidying worktrees", PATIENCE_SECONDS) as supervisor,
            exclusively(self._home, supervisor.control),
        ):
            for stored in worktrees.abandoned(db):
                if notice := Custody(db, supervisor, stored).put_away(stays=False):
                    with db.write():
                        inbox.post(db, "notice", notice, db.now(), task_id=stored.task_id, run_id=stored.run_id)
                    db.wake_schedulers()
