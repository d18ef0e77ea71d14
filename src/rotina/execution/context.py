"""What the steps of one run share."""

import contextlib
import os
import queue
from collections.abc import Mapping

from msgspec import Struct

from rotina.execution.job import Job
from rotina.execution.recorder import Recorder
from rotina.home import Home
from rotina.ledger import runs
from rotina.ledger.database import Database
from rotina.model.definition import Definition
from rotina.model.errors import LedgerError
from rotina.model.options import Options
from rotina.model.outcome import Outcome
from rotina.model.permissions import Permissions
from rotina.model.transcript import Entry
from rotina.processes.control import Control
from rotina.processes.pool import KeeperPool
from rotina.processes.supervisor import Supervisor


class Site(Struct, frozen=True):
    """What the scheduler lends to every run."""

    home: Home
    db: Database
    keepers: KeeperPool
    environment: Mapping[str, str]  # the scheduler's own, for --pass-env alone


class Execution:
    permissions: Permissions
    environment: dict[str, str]
    folder: str

    def __init__(self, site: Site, job: Job) -> None:
        self.site = site
        self.home = site.home
        self.db = site.db
        self.job = job
        self.run = job.run
        self.task = job.task
        self.outcome = Outcome(run_id=job.run.id)
        self.recorder = Recorder(site.db, job.run.id)
        self.control = Control()
        self.supervisor = Supervisor(site.keepers, self.control, job.mark)
        self.answers: queue.SimpleQueue[None] = queue.SimpleQueue()  # wakes a run that waits for a person
        self.briefing: list[str] = []  # what the steps so far have to tell an agent
        self.writable: list[str] = []  # beyond its folder
        self.read_only: list[str] = []
        self.has_scratch = False

    @property
    def definition(self) -> Definition:
        return self.task.definition

    @property
    def options(self) -> Options:
        return self.task.definition.options

    @property
    def temporary_path(self) -> str:
        # Not under the home: agents put sockets here, whose paths must be short.
        return f"{os.path.realpath('/tmp')}/rotina-{self.job.mark}"

    def path_here(self, saved: str) -> str:
        """A path from the options. Those of a task that runs on a worker are resolved on the worker."""
        return os.path.realpath(os.path.expanduser(saved)) if self.options.runs_on else saved

    def scratch(self) -> str:
        """A folder for this run alone, which it can read and not write. It goes when the run ends."""
        folder = self.home.scratch(self.run.id)
        if not self.has_scratch:
            self.has_scratch = True
            os.makedirs(folder, 0o700, exist_ok=True)
            os.mkdir(self.temporary_path, 0o700)
        return folder

    def note(self, text: str) -> None:
        self.recorder.note(Entry("note", text))

    def show_whereabouts(self) -> None:
        """Store the folder and conversation now. They are stored again at the end, so this may fail."""
        with contextlib.suppress(LedgerError), self.db.write():
            runs.locate(self.db, self.outcome)
