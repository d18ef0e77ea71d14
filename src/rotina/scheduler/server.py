"""The scheduler as a process: one for each home, ticking until it is told to end."""

import contextlib
import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence

from rotina.config import load_config
from rotina.execution import steps
from rotina.execution.context import Site
from rotina.home import Home
from rotina.ledger import hosts, inbox
from rotina.ledger.database import Database
from rotina.model.errors import InvalidError, LedgerError, RefusedError
from rotina.model.instants import SECOND, iso, wall_clock
from rotina.model.quantities import counted, parse_duration
from rotina.processes.pool import KeeperPool
from rotina.scheduler.alarm import Alarm
from rotina.scheduler.crew import Crew
from rotina.scheduler.duties import Duty, DutyMaker
from rotina.scheduler.recovery import Owner, Recovery, Unsaved
from rotina.scheduler.scheduler import Orders, Scheduler
from rotina.scheduler.warm_up import LEAD_SECONDS, warm_up

_BETWEEN_RETRIES = SECOND
_BETWEEN_SWEEPS = 50


def serve(home: Home, db: Database, labels: Sequence[str] = (), duties: Sequence[DutyMaker] = ()) -> None:
    with sole_scheduler(home):
        owner = Owner(home)
        with KeeperPool(held=(owner.lock,)) as keepers:
            server = _Server(Site(home, db, keepers, dict(os.environ)), owner, labels, duties)
            server.run()
    server.alarm.close()  # last, so that whoever sees no scheduler can start one


@contextlib.contextmanager
def sole_scheduler(home: Home) -> Iterator[None]:
    with open(os.open(home.scheduler_lock, os.O_CREAT | os.O_RDWR, 0o600), "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RefusedError(
                f"A scheduler is already running for {home.state} (process {lock.read().strip() or 'starting'}). "
                "`rotina service stop` ends it."
            ) from None
        lock.truncate()
        print(os.getpid(), file=lock, flush=True)
        yield


def log(text: str) -> None:
    with contextlib.suppress(OSError):  # a full disk or a closed terminal must not end the scheduler
        print(iso(wall_clock()), text, file=sys.stderr, flush=True)


class _Server:
    def __init__(self, site: Site, owner: Owner, labels: Sequence[str], duties: Sequence[DutyMaker]) -> None:
        self._site = site
        self._db = site.db
        self._scheduler = Scheduler(site.db, owner.name, load_config(site.home), labels)
        self._recovery = Recovery(site.db, site.home, owner)
        self._unsaved = Unsaved(site.home)
        self.alarm = Alarm(site.home)
        self._crew = Crew(site, self.alarm.nudge)
        self._duties: list[Duty] = [make(site.home, site.db) for make in duties]
        self._duties_at: int | None = None
        self._warm_for: int | None = None
        self._halt_at: float | None = None
        self._trouble = self._config_trouble = ""

    def run(self) -> None:
        log(f"Scheduler started for {self._site.home.state} (process {os.getpid()}).")
        rung = True
        while True:
            self._obey_signals()
            wake_at = self._turn(rung)
            if self._scheduler.is_draining and not self._crew:
                break
            rung = self._nap(wake_at)
        for duty in self._duties:
            duty.close()
        with contextlib.suppress(LedgerError), self._db.write():
            hosts.leave(self._db)
        log("Scheduler stopped.")

    def _turn(self, rung: bool) -> int:
        """Returns when the next turn is due."""
        self._unsaved.outcomes += self._crew.take_ended()
        try:
            if not self._recovery.is_done:
                self._recover()
            now = self._db.now()
            wanted = rung or bool(self._trouble) or now >= (self._duties_at or now + 1)
            if wanted or now >= self._scheduler.wake_at:
                self._reload_config(now)
            orders = self._scheduler.tick(None, self._unsaved.outcomes, rung=wanted)
            self._unsaved.saved()
            self._carry_out(orders)
        except LedgerError as error:
            self._unsaved.put_aside()
            self._log_trouble(str(error))
            return self._db.now() + _BETWEEN_RETRIES
        self._log_trouble("")
        sweep_at = None if self._recovery.is_done else now + _BETWEEN_SWEEPS
        return min(filter(None, (self._scheduler.wake_at, self._duties_at, sweep_at)))

    def _recover(self) -> None:
        for job in self._recovery.take_dead():
            if not self._unsaved.reclaim(job):
                self._crew.begin(job, steps.bury)

    def _carry_out(self, orders: Orders) -> None:
        for job in orders.start:
            self._crew.begin(job, steps.execute)
        for run_id in orders.stop:
            self._crew.halt(run_id, "stopped")
        for run_id in orders.resume:
            self._crew.resume(run_id)
        if orders.looked:
            self._site.keepers.retire()
            self._duties_at = min(filter(None, map(self._attend, self._duties)), default=None)

    def _attend(self, duty: Duty) -> int | None:
        """A duty that breaks is told of, and does not take the schedule down with it."""
        try:
            return duty.attend(self._db.now())
        except LedgerError:
            raise
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            text = f"Part of the scheduler ({type(duty).__name__}) failed: {error!r}. Its log has the details."
            with self._db.write():
                inbox.post(self._db, "notice", text, self._db.now(), reason="internal")
            return None

    def _nap(self, wake_at: int) -> bool:
        left = min(self._db.seconds_until(wake_at), hosts.LONGEST_NAP / SECOND)
        if self._halt_at is not None:
            left = min(left, self._halt_at - time.monotonic())
        elif wake_at == self._scheduler.next_due and left > 0:
            if left > LEAD_SECONDS:
                left -= LEAD_SECONDS
            elif wake_at != self._warm_for:
                self._warm_for = wake_at
                warm_up(self._site, self._scheduler.routes, wake_at, self._scheduler.config.max_runs - len(self._crew))
                left = self._db.seconds_until(wake_at)
        return self.alarm.nap(left)

    def _obey_signals(self) -> None:
        """SIGUSR1 lets started runs finish. SIGTERM does for a while, and a second one not at all."""
        while self.alarm.signals:
            if self.alarm.signals.pop(0) != signal.SIGUSR1:
                patience = parse_duration(self._scheduler.config.shutdown_grace) / SECOND
                self._halt_at = time.monotonic() + (patience if self._halt_at is None else 0)
            if self._crew and not self._scheduler.is_draining:
                log(f"Stopping: waiting for {counted(len(self._crew), 'run')}.")
            self._scheduler.is_draining = True
        if self._halt_at is not None and time.monotonic() >= self._halt_at:
            self._crew.halt_all("shutdown")
            self._halt_at = None

    def _reload_config(self, now: int) -> None:
        try:
            self._scheduler.config, self._config_trouble = load_config(self._site.home), ""
        except InvalidError as error:
            if str(error) != self._config_trouble:
                text = f"{error}\nThe scheduler keeps its earlier settings, and no prompt runs until this is mended."
                with self._db.write():
                    inbox.post(self._db, "notice", text, now, reason="config")
                self._config_trouble = str(error)

    def _log_trouble(self, trouble: str) -> None:
        if trouble != self._trouble:
            log(f"{trouble} Nothing starts meanwhile." if trouble else "The ledger works again.")
            self._trouble = trouble
