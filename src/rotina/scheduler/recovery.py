"""Finds the runs that an earlier scheduler died under: by checking their owner, never by their age."""

import contextlib
import fcntl
import os

import msgspec

from rotina.execution.job import Job
from rotina.home import Home
from rotina.ledger import runs, tasks
from rotina.ledger.database import Database
from rotina.model.outcome import Outcome
from rotina.processes.sweep import sweep


class Owner:
    """This scheduler's identity: a locked file, which its keepers hold too until the last has left."""

    def __init__(self, home: Home) -> None:
        self.name = os.urandom(6).hex()
        os.makedirs(home.path("owners"), 0o700, exist_ok=True)
        self.lock = os.open(home.path("owners", self.name), os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self.lock, fcntl.LOCK_EX)


class Recovery:
    def __init__(self, db: Database, home: Home, owner: Owner) -> None:
        self._db = db
        self._home = home
        self._owner = owner
        self._orphans: list[Job] | None = None

    @property
    def is_done(self) -> bool:
        return self._orphans == []

    def take_dead(self) -> list[Job]:
        """The orphans whose processes are now known to be gone. The others stay taken."""
        if self._orphans is None:
            unsettled = *runs.started_here(self._db), *runs.released_here(self._db)
            left = [run for run in unsettled if run.owner != self._owner.name]
            self._orphans = [Job(run, tasks.as_of(self._db, run.task_id, run.definition_id)) for run in left]
        lingering = {name for name in os.listdir(self._home.path("owners")) if not self._has_left(name)}
        unowned = [job for job in self._orphans if job.run.owner not in lingering]
        still_alive = sweep({job.mark for job in unowned}) if unowned else set()
        dead = [job for job in unowned if job.mark not in still_alive]
        self._orphans = [job for job in self._orphans if job not in dead]
        return dead

    def _has_left(self, name: str) -> bool:
        path = self._home.path("owners", name)
        with open(path, "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        os.unlink(path)
        return True


class Unsaved:
    """Outcomes that the ledger has not taken yet. If it fails, they wait on disk, where a restart finds them."""

    def __init__(self, home: Home) -> None:
        self.outcomes: list[Outcome] = []
        self._folder = home.path("unsaved")
        self._on_disk: set[str] = set()

    def reclaim(self, job: Job) -> bool:
        """Take up the outcome that an earlier scheduler left for this run, if it left one."""
        path = os.path.join(self._folder, str(job.run.id))
        try:
            with open(path, "rb") as file:
                self.outcomes.append(msgspec.json.decode(file.read(), type=Outcome))
        except (OSError, msgspec.DecodeError):
            return False
        self._on_disk.add(path)
        return True

    def put_aside(self) -> None:
        for outcome in self.outcomes:
            path = os.path.join(self._folder, str(outcome.run_id))
            if path not in self._on_disk:
                with contextlib.suppress(OSError):  # the disk may be what failed
                    os.makedirs(self._folder, 0o700, exist_ok=True)
                    with open(path, "wb") as file:
                        file.write(msgspec.json.encode(outcome))
                    self._on_disk.add(path)

    def saved(self) -> None:
        self.outcomes = []
        while self._on_disk:
            with contextlib.suppress(OSError):
                os.unlink(self._on_disk.pop())
