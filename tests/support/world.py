"""A real ledger and scheduler under a passed-in clock. The test says when and how each run ends."""

import itertools
from datetime import datetime

from rotina.config import Config
from rotina.home import Home
from rotina.ledger.schema import open_ledger
from rotina.model.instants import to_instant
from rotina.model.outcome import Outcome
from rotina.model.quantities import parse_duration
from rotina.scheduler.scheduler import Scheduler
from rotina.service import catalog, inbox, runs, tasks
from rotina.service.context import Context


def at(text):
    return to_instant(datetime.fromisoformat(f"{text}+00:00"))


def times(moments):
    return [moment and moment.strftime("%m-%d %H:%M") for moment in moments]


class World:
    def __init__(self, root, **variables):
        self.root = root
        self.now = at("2027-01-04 08:00")
        self.config = Config()
        self.running = {}  # jobs by run id
        self.started = []
        self.project = self.folder("project")
        home = Home.at(root / "rotina")
        environment = {"PATH": "/usr/bin:/bin", **variables}
        self.db = open_ledger(home, environment)
        self.context = Context(
            home=home, db=self.db, now=lambda: self.now, environment=environment, folder=self.project
        )
        self._owners = (f"owner-{number}" for number in itertools.count())
        self.restart()

    def folder(self, name):
        (self.root / name).mkdir(exist_ok=True)
        return str(self.root / name)

    def restart(self):
        self.scheduler = Scheduler(self.db, next(self._owners), self.config)

    def configure(self, **settings):
        self.config = self.scheduler.config = Config(**settings)

    def add(self, name, **options):
        action = {} if "command" in options else {"agent": "claude"} if "prompt" in options else {"command": "true"}
        return tasks.add(self.context, name, {"tz": "UTC", **action, **options})

    def edit(self, name, **changes):
        return tasks.edit(self.context, name, changes)

    def tick(self, ended=()):
        orders = self.scheduler.tick(self.now, ended)
        for outcome in ended:
            del self.running[outcome.run_id]
        self.running.update((job.run.id, job) for job in orders.start)
        self.started += orders.start
        return orders

    def sleep(self, duration):
        """Time passes with nothing looking, and then the scheduler does."""
        self.now += parse_duration(duration)
        return self.tick()

    def live(self, duration):
        """Time passes, and the scheduler wakes whenever it asks to."""
        end = self.now + parse_duration(duration)
        self.tick()
        while self.now < end:
            self.now = min(max(self.scheduler.wake_at, self.now + 1), end)
            self.tick()

    def finish(self, name=None, **outcome):
        """End the named task's run, or else every run under way."""
        jobs = [job for job in self.running.values() if name in (None, job.task.name)]
        assert jobs
        return self.tick([Outcome(run_id=job.run.id, **{"verdict": "nothing", **outcome}) for job in jobs])

    def run(self, name, **outcome):
        runs.start(self.context, name)
        self.tick()
        self.finish(name, **outcome)

    @property
    def at_work(self):
        return sorted(job.task.name for job in self.running.values())

    def task(self, name):
        return catalog.show(self.context, name)

    def history(self, name=None, **settings):
        """Oldest first."""
        return runs.recent(self.context, name, most=100_000, **settings)[::-1]

    def receipts(self, name=None):
        return [(run.state, run.reason, run.occurrences) for run in self.history(name)]

    def inbox(self, **settings):
        """Oldest first."""
        return inbox.items(self.context, **settings)[::-1]
