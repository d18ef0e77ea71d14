"""Who is asking, from where, and of which ledger."""

import contextlib
import os
import pwd
from collections.abc import Iterator, Mapping

from msgspec import Struct

from rotina.home import Home
from rotina.ledger import clock
from rotina.ledger.database import Database
from rotina.ledger.schema import open_ledger
from rotina.model.errors import InvalidError
from rotina.model.instants import Clock


class Context(Struct, frozen=True, kw_only=True):
    home: Home
    db: Database
    now: Clock
    environment: Mapping[str, str]
    folder: str | None = None  # None is the process's own
    by_agent: bool = False  # what an agent defines is held within its own folder until a person approves

    @classmethod
    def open(cls, home: Home | None = None, environment: Mapping[str, str] = os.environ) -> "Context":
        home = home or Home.find(environment)
        db = open_ledger(home, environment)
        return cls(home=home, db=db, now=db.now, environment=environment)

    @property
    def user(self) -> str:
        try:
            name = pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            name = str(os.getuid())
        name = f"{name}@{self.db.host}" if self.db.is_shared else name
        return f"{name}'s agent" if self.by_agent else name

    @property
    def calling_run(self) -> int | None:
        """The run from inside which Rotina was called, if it was."""
        number = self.environment.get("ROTINA_RUN", "")
        return int(number) if number.isdecimal() and len(number) < 19 else None

    def resolve(self, path: str = ".") -> str:
        """The real path of what the caller typed."""
        try:
            return os.path.realpath(os.path.join(self.folder or "", os.path.expanduser(path)))
        except FileNotFoundError:
            raise InvalidError("The current folder no longer exists. Change to one that does.") from None

    @contextlib.contextmanager
    def write(self) -> Iterator[int]:
        """One transaction, which the scheduler is then told of. Gives the time."""
        with self.db.write():
            clock.advance(self.db, now := self.now())
            yield now
        self.db.wake_schedulers()
