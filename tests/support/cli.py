"""The real command line, in a home of its own and with an emptied environment."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from rotina.home import Home
from rotina.service import inbox, runs, scheduler, tasks
from rotina.service.context import Context
from tests.support.waiting import eventually, is_alive

PROGRAM = str(Path(sys.executable).with_name("rotina"))


class Rotina:
    """Call it like the command: `rotina("add", "t", "--command", "true")`.

    The other methods go straight to the service, which spares a test an interpreter's start for each look.
    """

    def __init__(self, root, **variables):
        self.home = root / "rotina"
        self.user_home = root / "user"
        self.project = root / "project"
        for folder in (self.home, self.user_home, self.project):
            folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.user_home),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "ROTINA_HOME": str(self.home),
            **variables,
        }
        self._db = None
        self._started = []

    def __call__(self, *args, expect=0, cwd=None, stdin=None, env=None):
        """Fails the test unless it exits with `expect`; None accepts any status."""
        done = subprocess.run(
            [PROGRAM, *map(str, args)],
            cwd=cwd or self.project,
            env={**self.environment, **(env or {})},
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **settings):
        return json.loads(self(*args, "--json", **settings).stdout)

    def spawn(self, *args, env=None, **settings):
        """Start a command without waiting for it. It is killed when the test ends."""
        settings = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, **settings}
        environment = {**self.environment, **(env or {})}
        process = subprocess.Popen([PROGRAM, *map(str, args)], cwd=self.project, env=environment, **settings)
        self._started.append(process)
        return process

    def serve(self, *command, **settings):
        """A scheduler in the foreground, once it listens."""
        process = self.spawn(*(command or ["serve"]), **settings)
        eventually(lambda: self.context.home.has_scheduler())
        return process

    def use_agent(self, rig, model):
        """Put a real agent program on the PATH, talking to the scripted model."""
        self.environment.update(rig.prepare(self.user_home, model))

    @property
    def context(self):
        home = Home.at(self.home)
        self._db = self._db or Context.open(home, self.environment).db
        return Context(home=home, db=self._db, now=self._db.now, environment=self.environment, folder=str(self.project))

    def add(self, name, **options):
        return tasks.add(self.context, name, options)

    def start(self, name):
        """Queue a run by hand, starting a scheduler if there is none."""
        run = runs.start(self.context, name)
        scheduler.start(self.context)
        return run

    def run(self, name):
        return self.finished(self.start(name).id)

    def finished(self, run_id):
        return eventually(lambda: (run := runs.get(self.context, run_id)) and not run.is_active and run, 150)

    def history(self, name=None, **settings):
        return runs.recent(self.context, name, **{"most": 100_000, **settings})

    def inbox(self, **settings):
        return inbox.items(self.context, **settings)

    def log(self, run_id):
        return "\n".join(entry.text for entry in runs.log(self.context, run_id))

    @property
    def scheduler_pid(self):
        return int((self.home / "scheduler.lock").read_text())

    def kill_scheduler(self):
        pid = self.scheduler_pid
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_alive(pid) and not Home.at(self.home).has_scheduler())

    def disconnect(self):
        if self._db:
            self._db.close()
            self._db = None

    def close(self):
        if Home.at(self.home).has_scheduler():
            with contextlib.suppress(ProcessLookupError):
                self.kill_scheduler()
        for process in self._started:
            process.kill()
            process.communicate()
        self.disconnect()
        log = self.home / "scheduler.log"
        assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()
