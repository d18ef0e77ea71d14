"""One tick of the scheduler: a single transaction that is told the time and starts nothing itself."""

import contextlib
import os
from collections.abc import Sequence

from msgspec import Struct

from rotina.config import Config
from rotina.execution.job import Job
from rotina.ledger import approvals, hosts, runs, tasks
from rotina.ledger.database import Database
from rotina.model.errors import InvalidError
from rotina.model.instants import SECOND
from rotina.model.outcome import Outcome
from rotina.scheduler import due, lapses
from rotina.scheduler.admission import Admission
from rotina.scheduler.events import wake_listeners
from rotina.scheduler.settlement import settle
from rotina.zones import local_zone

# In a burst of runs ending, the clock and the front ends' requests are looked at this often.
_BETWEEN_LOOKS = 50
# Another machine's task is recorded this late if that machine has not done it, so that not all wake at each due time.
_STAND_IN_AFTER = 2 * SECOND


class Orders(Struct):
    """What a committed tick leaves for its caller to do."""

    start: list[Job] = []
    resume: list[int] = []
    stop: list[int] = []
    looked: bool = False


class Scheduler:
    def __init__(self, db: Database, owner: str, config: Config, labels: Sequence[str] = ()) -> None:
        self.config = config
        self.is_draining = False
        self.wake_at = 0
        self.next_due: int | None = None
        self.routes = tasks.routes_of(db.host, labels)
        self._db = db
        self._owner = owner
        self._labels = labels
        self._looked_at: int | None = None
        self._unconfirmed = Orders()

    def tick(self, now: int | None, ended: Sequence[Outcome] = (), *, rung: bool = True) -> Orders:
        """If this raises, nothing may be started, and `ended` must be passed again.

        With no `now`, it is the ledger's time once the turn to write has come, so no earlier write is later.
        """
        db = self._db
        # A sign of life is not worth waking the disk for. But only a commit that is on disk may start a run.
        is_pulse = not (rung or ended or db.is_shared) and self._is_idle(db.now() if now is None else now)
        with db.unsynced() if is_pulse else contextlib.nullcontext(), db.write():
            now = db.now() if now is None else now
            looked_lately = self._looked_at is not None and 0 <= now - self._looked_at < _BETWEEN_LOOKS
            orders = self._committed_after_all()
            orders.looked = rung or not looked_lately or now >= self.wake_at
            for outcome in ended:
                settle(db, outcome, now)
            if orders.looked:
                self._look(now)
                orders.stop = [run.id for run in runs.started_here(db) if run.stopped_by]
                orders.stop += [run.id for run in runs.released_here(db)]
            wake_listeners(db, now)
            admission = Admission(db, self.config, self._owner, now)
            orders.resume += admission.resume_answered() if orders.looked else []
            orders.start += [] if self.is_draining or is_pulse else admission.start_queued(self.routes)
            wake_at = self._next_duty(now) if orders.looked else min(self.wake_at, now + _BETWEEN_LOOKS)
            if is_pulse and runs.any_active(db):
                wake_at = now
            self._unconfirmed = orders
        self._unconfirmed, self.wake_at = Orders(), wake_at
        if orders.looked:
            self._looked_at = now
        return orders

    def _is_idle(self, now: int) -> bool:
        return (self.next_due is None or now < self.next_due) and not runs.any_active(self._db)

    def _look(self, now: int) -> None:
        db = self._db
        lapses.correct_step_back(db, now)
        if (away := now - self._expected_at()) > SECOND:
            lapses.expire_queue(db, self.routes, away, now)
        if tasks.any_travel(db):
            with contextlib.suppress(InvalidError):  # they stay in the last zone that was known
                lapses.follow_zone(db, local_zone(), now)
        due.record_due(db, now)
        approvals.expire(db, now)
        hosts.tick(db, self._labels, os.getpid(), now, draining=self.is_draining)

    def _expected_at(self) -> int:
        """When this look should have come. The first goes by the last sign of an earlier scheduler."""
        if self._looked_at is not None:
            return self.wake_at
        earlier = hosts.this(self._db)
        return earlier.ticked_at if earlier else 0

    def _next_duty(self, now: int) -> int:
        """Naps are short, because a timer notices neither a suspend nor a clock jump."""
        self.next_due = anyones = tasks.earliest_due(self._db)
        stand_in = None
        if self._db.is_shared and anyones is not None:
            self.next_due, stand_in = tasks.earliest_due_on(self._db, self.routes), anyones + _STAND_IN_AFTER
        deadlines = self.next_due, stand_in, approvals.earliest_deadline(self._db), now + hosts.LONGEST_NAP
        return min(instant for instant in deadlines if instant is not None)

    def _committed_after_all(self) -> Orders:
        """A commit whose answer was lost may have gone through. Then its runs are still to be started."""
        doubtful = self._unconfirmed
        if not (doubtful.start or doubtful.resume):
            return Orders()
        mine = {run.id for run in runs.started_here(self._db) if run.owner == self._owner and run.state == "running"}
        return Orders(
            start=[job for job in doubtful.start if job.run.id in mine],
            resume=[run_id for run_id in doubtful.resume if run_id in mine],
        )
