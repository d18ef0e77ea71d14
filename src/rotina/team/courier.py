"""Wakes this machine's scheduler when Procrastinate has a run for it, or another machine has changed something.

A job only says whom to wake. The scheduler takes runs from the ledger, and looks there by itself between naps,
so a job that is lost, late or repeated costs time at worst.
"""

import contextlib
import os
import select
import threading
import time
from collections.abc import Sequence

import msgspec

from rotina.home import Home
from rotina.ledger import tasks
from rotina.ledger.link import Failure, Link, Locked
from rotina.ledger.postgres import BELL, PostgresDatabase
from rotina.model.errors import RefusedError

_CHANNEL = "procrastinate_queue_v1#"
_FIRST_REFUSAL_SECONDS = 0.1
_QUIET_SECONDS = 10.0
_RETRY_SECONDS = 0.5
_HOST_LOCK = "hashtextextended('rotina host ' || $1, 0)"


class Courier:
    """Of a pool's workers, the one that fetches a job is woken at once, and the others if the run is still there."""

    def __init__(self, home: Home, db: PostgresDatabase, labels: Sequence[str]) -> None:
        self._home = home
        self._db = db
        self._routes = tasks.routes_of(db.host, labels)
        self._queues = [db.value("SELECT queue_of(?)", route) for route in self._routes]
        self._stopped, self._stopper = os.pipe()
        self._thread = threading.Thread(target=self._run, args=[self._take_name()], name="courier", daemon=True)
        self._thread.start()

    def attend(self, now: int) -> None:
        """Its thread does the work."""

    def close(self) -> None:
        os.close(self._stopper)
        self._thread.join(1)

    def _take_name(self) -> Link:
        """Under one name, each of two schedulers would take the other's runs for dead."""
        try:
            link = self._db.address.connect()
            link.execute(f"SELECT pg_advisory_lock({_HOST_LOCK})", [self._db.host])
        except Failure as error:
            if not isinstance(error, Locked):
                raise self._db.address.explained(error) from None
            raise RefusedError(
                f"Another scheduler is at work as {self._db.host}. If this home is a copy of that one's, "
                f"delete {self._home.host_file} to give it a name of its own."
            ) from None
        return link

    def _run(self, link: Link) -> None:
        while True:
            with contextlib.suppress(Failure), contextlib.closing(self._renewed(link)) as link:
                self._listen(link)
            if select.select([self._stopped], [], [], _RETRY_SECONDS)[0]:
                os.close(self._stopped)
                return

    def _renewed(self, link: Link) -> Link:
        return self._db.address.connect() if link.closed else link

    def _listen(self, link: Link) -> None:
        link.execute("SET synchronous_commit = off")
        for channel in (BELL, *(_CHANNEL + queue for queue in self._queues)):
            link.execute(f'LISTEN "{channel.replace(chr(34), chr(34) * 2)}"'.encode())
        self._home.ring()  # for what was said while nobody listened
        offered: list[int] = []
        check_at = 0.0
        while True:
            notes = list(link.notifies(timeout=0))
            jobs = [msgspec.json.decode(note.payload)["job_id"] for note in notes if note.channel != BELL]
            is_rung = any(note.channel == BELL and note.payload != self._db.host for note in notes)
            if (jobs and self._fetch(link)) or is_rung:
                self._home.ring()
            elif jobs:
                check_at = min(check_at, time.monotonic() + _FIRST_REFUSAL_SECONDS)
                offered += jobs
            if time.monotonic() >= check_at:
                self._check(link, offered)
                offered, check_at = [], time.monotonic() + _QUIET_SECONDS
            elif not notes:
                patience = max(check_at - time.monotonic(), 0)
                if self._stopped in select.select([link.fileno(), self._stopped], [], [], patience)[0]:
                    return

    def _fetch(self, link: Link) -> bool:
        sql = "SELECT id FROM procrastinate_fetch_job_v2($1::varchar[], NULL) WHERE id IS NOT NULL"
        return bool(link.execute(sql, [self._queues]).fetchall())

    def _check(self, link: Link, offered: list[int]) -> None:
        """Also finds out whether a quiet connection still works, and takes the name again on a new one."""
        sql = f"""SELECT EXISTS (SELECT FROM procrastinate_jobs WHERE id = ANY($2::bigint[])),
                         pg_try_advisory_lock({_HOST_LOCK})"""
        if link.execute(sql, [self._db.host, offered]).fetchall()[0][0]:
            self._home.ring()
