"""Kills and freezes a loaded scheduler at random, then audits the ledger against what really ran.

python -m tests.support.campaign kills 1000
python -m tests.support.campaign soak 30
"""

import collections
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from rotina.model.instants import to_instant
from rotina.processes.sweep import MARK_VARIABLE
from rotina.service import catalog, inbox, scheduler, tasks
from tests.support.cli import Rotina
from tests.support.waiting import eventually

# The lock is inherited by a child that outstays the command, so an orphan shows as an overlap.
COMMAND = """
exec 9>>lock; flock -n 9 || echo "$ROTINA_RUN" >> ../overlaps
echo "$ROTINA_TASK $ROTINA_DUE_AT $ROTINA_RUN" >> ../starts
setsid sleep 600 &
sleep 0.{pause}; echo "done"; exit {status}
"""


class Campaign:
    def __init__(self, rotina, seed):
        self.rotina = rotina
        self.random = random.Random(seed)
        self.root = rotina.project
        for number in range(12):
            project = self.root / f"project-{number % 6}"
            project.mkdir(exist_ok=True)
            command = COMMAND.format(pause=number % 3, status=int(number % 5 == 0))
            options = {"catch_up": number % 2, "grace": "1s", "project": str(project)}
            rotina.add(f"t{number}", when=f"every {1 + number % 2}s", command=command, **options)

    def strike(self):
        """One fault, at a random moment from the scheduler's very start on."""
        server = self.rotina.spawn("serve", stdout=None, stderr=subprocess.DEVNULL)
        victim = psutil.Process(server.pid)
        if self.random.random() < 0.9:
            eventually(self.rotina.context.home.has_scheduler)
        time.sleep(self.random.uniform(0, 0.45))
        fault = self.random.choices(["scheduler", "all", "keeper", "freeze"], [10, 5, 3, 1])[0]
        if fault != "scheduler":
            victim.suspend()
        for keeper in victim.children()[: {"all": None, "keeper": 1}.get(fault, 0)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                keeper.kill()
        if fault in ("keeper", "freeze"):
            time.sleep(2.2 * (fault == "freeze"))
            victim.resume()
            time.sleep(self.random.uniform(0, 0.2))
        server.kill()
        server.wait()

    def audit(self):
        """Let a last scheduler settle all, and return how many occurrences ended in each state."""
        rotina, context = self.rotina, self.rotina.context
        scheduler.start(context)
        tasks.pause(context, catalog.names(context))
        eventually(lambda: not context.db.value("SELECT COUNT(*) FROM runs WHERE finished_at IS NULL"))
        scheduler.stop(context)
        history = rotina.history(most=10**7)
        starts = [line.split() for line in (self.root / "starts").read_text().splitlines()]
        really_ran = {int(run_id) for _, _, run_id in starts}
        assert len(really_ran) == len({(task, due) for task, due, _ in starts}) == len(starts), "doubled"
        assert really_ran <= {run.id for run in history if run.started_at}, "ran without a receipt"
        assert {run.id for run in history if run.exit_code is not None} <= really_ran, "a receipt without a run"
        assert not (self.root / "overlaps").exists(), "overlapped"
        assert not self._orphans(), "orphaned"
        for task in catalog.every(context):
            self._check_unbroken(
                task, sorted((run for run in history if run.task == task.name), key=lambda run: run.due_at)
            )
        told = sum(item.count for item in inbox.items(context, most=10**7) if item.kind == "failure")
        assert told == sum(run.state in ("failed", "interrupted") for run in history), "a failure went untold"
        assert (context.db.value("PRAGMA integrity_check"), context.db.rows("SELECT * FROM claims")) == ("ok", [])
        states = collections.Counter()
        for run in history:
            states[run.state] += run.occurrences
        return states

    def _check_unbroken(self, task, history):
        step = 1000 * (1 + int(task.name[1:]) % 2)
        first, last = to_instant(history[0].due_at), to_instant(history[-1].last_due_at)
        covered = [
            instant
            for run in history
            for instant in range(to_instant(run.due_at), to_instant(run.last_due_at) + 1, step)
        ]
        assert covered == list(range(first, last + 1, step)), "lost"
        assert len(covered) == sum(run.occurrences for run in history) == task.used, "miscounted"

    def _orphans(self):
        home = str(self.rotina.home)
        found = [process.info["environ"] or {} for process in psutil.process_iter(["environ"])]
        return [each for each in found if MARK_VARIABLE in each and each.get("ROTINA_HOME") == home]

    def soak(self, minutes):
        server = psutil.Process(scheduler.start(self.rotina.context))
        for minute in range(1, minutes + 1):
            time.sleep(60)
            memory = server.memory_info().rss / 2**20
            print(f"minute {minute}: {memory:.1f} MB, {server.num_fds()} descriptors, {server.num_threads()} threads")


def main(kind, amount):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root, contextlib.closing(Rotina(Path(root))) as rotina:
        campaign = Campaign(rotina, seed=amount)
        if kind == "soak":
            campaign.soak(amount)
        for _ in range(amount if kind == "kills" else 0):
            campaign.strike()
        print("Nothing was lost, doubled or orphaned:", dict(campaign.audit()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
