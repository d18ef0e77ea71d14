"""The scheduler's part in delivery: it addresses new items, and starts a courier when something is due."""

import contextlib
import os
import subprocess
import sys

from rotina.config import load_config
from rotina.home import Home
from rotina.ledger import outbox
from rotina.ledger.database import Database
from rotina.model.errors import InvalidError, LedgerError
from rotina.model.instants import MINUTE, SECOND
from rotina.oversight.notify.targets import Audience, address_news


class Notifying:
    def __init__(self, home: Home, db: Database) -> None:
        self._home = home
        self._db = db
        self._config = load_config(home)
        self._courier: subprocess.Popen[bytes] | None = None
        self._failed_at: int | None = None

    def attend(self, now: int) -> int | None:
        if self._courier and (status := self._courier.poll()) is not None:
            self._courier, self._failed_at = None, now if status else None
        if not outbox.has_pending(self._db):
            return None
        with contextlib.suppress(InvalidError):  # the last good settings carry the notice about the bad ones
            self._config = load_config(self._home)
        address_news(self._db, Audience(self._config, os.environ, self._db.host), now)
        due_at = outbox.next_try(self._db)
        if due_at is None or due_at > now:
            return due_at
        if self._courier is None and not (self._failed_at and 0 <= now - self._failed_at < MINUTE):
            self._start_courier(now)
        return now + SECOND

    def close(self) -> None:
        """The courier outlives the scheduler, to tell of the runs that ended with it."""
        with contextlib.suppress(LedgerError):
            self.attend(self._db.now())

    def _start_courier(self, now: int) -> None:
        try:
            self._courier = subprocess.Popen(
                [sys.executable, "-P", "-m", "rotina.oversight.notify.courier"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={**os.environ, **({"ROTINA_HOME": self._home.state} if self._home.is_relocated else {})},
                start_new_session=True,
            )
        except OSError:
            self._failed_at = now
