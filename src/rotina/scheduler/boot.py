"""Starts the tasks that have `--on start`, once each time that the machine does."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from rotina.home import Home
from rotina.ledger import events
from rotina.ledger.database import Database
from rotina.model.instants import iso
from rotina.scheduler.events import listeners_here, publish


class Boot(NamedTuple):
    id: str  # unlike the time, it stays the same when the clock is set
    at: int


def this_boot() -> Boot:
    import subprocess

    import psutil

    if sys.platform == "darwin":
        identity = subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True)
    else:
        with open("/proc/sys/kernel/random/boot_id") as file:
            identity = file.read()
    return Boot(identity.strip(), round(psutil.boot_time() * 1000))


class MachineStart:
    def __init__(self, home: Home, db: Database, find_boot: Callable[[], Boot] = this_boot) -> None:
        self._db = db
        self._find_boot = find_boot
        self._is_done = False

    def attend(self, now: int) -> None:
        db = self._db
        if not self._is_done and (listening := listeners_here(db, "start")):
            boot = self._find_boot()
            with db.write():
                if waiting := [task for task in listening if events.listened_at(db, task.id, "start", boot.at)]:
                    data = {"host": db.host, "booted_at": iso(boot.at)}
                    publish(db, "start", data, now, key=f"{db.host}:{boot.id}", listeners=waiting)
            db.wake_schedulers()
        self._is_done = True

    def close(self) -> None:
        """It holds nothing."""
