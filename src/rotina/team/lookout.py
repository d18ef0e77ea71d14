"""Tells of runs that no live worker would take, and of runs on a machine that has gone silent."""

from rotina.home import Home
from rotina.ledger import absences, hosts, inbox
from rotina.ledger.absences import SILENT, UNSERVED, Underway
from rotina.ledger.database import Database
from rotina.ledger.hosts import Host
from rotina.model.instants import SECOND, spoken
from rotina.scheduler.lapses import expire_queue

_BETWEEN_ROUNDS = 5 * SECOND
# Long enough for a scheduler to start, or to reconnect after an outage.
_ALLOWANCE = 2 * _BETWEEN_ROUNDS


class Lookout:
    """It frees nothing: silence does not prove that a run's processes are gone."""

    def __init__(self, home: Home, db: Database) -> None:
        self._db = db
        self._next_round = 0
        self._steady_since = 0

    def attend(self, now: int) -> int:
        late = now - self._next_round
        if -_BETWEEN_ROUNDS <= late < 0:
            return self._next_round
        if abs(late) > _BETWEEN_ROUNDS:  # if this worker could not reach the ledger, perhaps none could
            self._steady_since = now
        if now - self._steady_since >= _ALLOWANCE:
            with self._db.write():
                look_round(self._db, now)
        self._next_round = now + _BETWEEN_ROUNDS
        return self._next_round

    def close(self) -> None:
        """It holds nothing."""


def look_round(db: Database, now: int) -> None:
    every, served, underway = hosts.every(db), hosts.served(db, now), absences.underway(db)
    silent = {host.name: host for host in every if not host.is_ticking(now)}
    stranded = {run.id: (run, silent[run.host]) for run in underway if run.host in silent}
    starved = [run for run in underway if run.host is None and run.route not in served]
    for caution in absences.open_cautions(db):
        if caution.reason == SILENT and caution.run_id and caution.run_id not in stranded:
            absences.flag(db, caution.run_id, problem=False)
            inbox.archive(db, caution.item_id, now)
        elif caution.reason == UNSERVED and (caution.route is None or caution.route in served):
            inbox.archive(db, caution.item_id, now)
    for run, host in stranded.values():
        _tell_of_silence(db, run, host, now)
    for run in starved:
        if now - run.queued_at >= _ALLOWANCE:
            _tell_of_starving(db, run, every, now)
    if starved:
        expire_queue(db, list({run.route for run in starved}), now, now)


def why_stranded(run_id: int, host: Host) -> str:
    return (
        f"Run {run_id} is on {host.name}, which has been silent since {spoken(host.ticked_at)}. It may still be at "
        "work, so its task and project stay taken until that machine is back. "
        f"If it is gone for good, `rotina release {run_id}` frees them."
    )


def _tell_of_silence(db: Database, run: Underway, host: Host, now: int) -> None:
    if not absences.was_told(db, run.task_id, SILENT, host.ticked_at):
        absences.flag(db, run.id, problem=True)
        inbox.post(db, "notice", why_stranded(run.id, host), now, task_id=run.task_id, run_id=run.id, reason=SILENT)


def _tell_of_starving(db: Database, run: Underway, every: list[Host], now: int) -> None:
    last_served = max((host.ticked_at for host in every if run.route in host.routes), default=0)
    if not absences.was_told(db, run.task_id, UNSERVED, max(last_served, run.queued_at)):
        text = f"A run is waiting. {hosts.why_unserved(run.route)}"
        inbox.post(db, "notice", text, now, task_id=run.task_id, reason=UNSERVED)
