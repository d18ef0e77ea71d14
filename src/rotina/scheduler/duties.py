"""Background work beside the schedule. A duty does little in the loop, and the rest in a thread or process."""

from collections.abc import Callable
from typing import Protocol

from rotina.home import Home
from rotina.ledger.database import Database


class Duty(Protocol):
    def attend(self, now: int) -> int | None:
        """Called after each look at the ledger. Returns when it wants the next, if it cares."""

    def close(self) -> None: ...


DutyMaker = Callable[[Home, Database], Duty]
