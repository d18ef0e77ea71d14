"""Three workers under faults, audited against what really ran."""

import collections
import contextlib
import itertools
import random
import subprocess
import sys

import psutil

from rotina.ledger import tasks as stored_tasks
from rotina.model.instants import to_instant
from rotina.service import runs, scheduler
from tests.support.waiting import eventually

TASKS, LIMIT, STEP = 250, 20, 2000
COMMAND = """
exec 9>>lock; flock -n 9 || echo "$ROTINA_RUN" >> ../overlaps
echo "$ROTINA_TASK $ROTINA_DUE_AT $ROTINA_RUN" >> ../starts
{work}echo "done $ROTINA_RUN"
"""
WRONG_CLOCK = """
import time
right = time.time_ns
time.time_ns = lambda: right() + 120 * 10**9
time.time = lambda: time.time_ns() / 10**9
"""


class Campaign:
    def __init__(self, machine, through_relay, folder):
        self.folder, self.random = folder, random.Random(8)
        self.laptop = machine("laptop")
        self.workers = [machine("plain"), machine("remote", through_relay), machine("fast-clock")]
        (folder / "sitecustomize.py").write_text(WRONG_CLOCK)
        self.workers[2].environment["PYTHONPATH"] = str(folder)
        self.processes = {each: each.work(*self.labels(each)) for each in self.workers}
        self.killed = set()  # the ids of the runs that were under way at a kill

    def labels(self, worker):
        return "pool", worker.context.db.host

    def value(self, sql):
        return self.laptop.context.db.value(sql)

    def add_tasks(self):
        """Most go to the pool. The rest go to one worker, and share their project with one of the pool's."""
        for number in range(TASKS):
            project = self.folder / f"project-{number // 2}"
            project.mkdir(exist_ok=True)
            label = "pool" if number % 5 else self.labels(self.workers[number % 3])[1]
            command = COMMAND.format(work="" if number % 10 else "sleep 0.2; ")
            options = {"runs_on": label, "project": str(project), "limit": LIMIT, "grace": f"{1 + number % 2 * 59}s"}
            self.laptop.add(f"t{number}", when=f"every {STEP // 1000}s", command=command, **options)

    def go_on(self):
        """Until more runs have ended, or there are none left."""
        ended = "SELECT COUNT(*) FROM runs WHERE exit_code = 0"
        goal = self.value(ended) + self.random.randrange(60, 160)
        eventually(lambda: self.value(ended) >= goal or self.is_over())

    def is_over(self):
        return not self.value("SELECT COUNT(*) FROM tasks WHERE state = 'active' AND name LIKE 't%'")

    def kill(self, worker):
        victim = psutil.Process(self.processes[worker].pid)
        victim.suspend()
        for keeper in victim.children() if self.random.random() < 0.3 else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                keeper.kill()
        victim.kill()
        self.processes[worker].wait()
        db = self.laptop.context.db
        with db.write():
            sql = "SELECT id FROM runs WHERE finished_at IS NULL AND host = ?"
            self.killed.update(db.column(sql, worker.context.db.host))
        self.processes[worker] = worker.work(*self.labels(worker))

    def start_witness(self, name, worker):
        """Gives the function that lets this run end, and waits until it has."""
        go, done = self.folder / f"{name}.go", self.folder / f"{name}.done"
        command = f"echo; while [ ! -e {go} ]; do sleep 0.05; done; echo {name}; touch {done}"
        self.laptop.add(name, command=command, runs_on=self.labels(worker)[1], no_project=True)
        run = runs.start(self.laptop.context, name)
        eventually(lambda: self.laptop.log(run.id))
        return lambda: go.touch() or eventually(done.exists)

    def audit(self):
        eventually(self.is_over, 120)
        for worker in self.workers:
            scheduler.stop(worker.context)
        history = [run for run in self.laptop.history() if run.trigger == "schedule"]
        starts = [line.split() for line in (self.folder / "starts").read_text().splitlines()]
        really_ran = {int(run_id) for _, _, run_id in starts}
        assert len(really_ran) == len({(task, due) for task, due, _ in starts}) == len(starts), "doubled"
        assert not (self.folder / "overlaps").exists(), "overlapped"
        started = [run for run in history if run.started_at]
        assert really_ran <= {run.id for run in started}, "ran without a receipt"
        for run in started:
            kept = (run.state, run.summary, run.id in really_ran) == ("succeeded", f"done {run.id}", True)
            assert kept or (run.state == "interrupted" and run.id in self.killed), f"a result was lost: {run}"
            assert run.due_at <= run.started_at <= run.finished_at, "went by a wrong clock"
        by_task = collections.defaultdict(list)
        for run in history:
            by_task[run.task] += range(to_instant(run.due_at), to_instant(run.last_due_at) + 1, STEP)
        for task in stored_tasks.living(self.laptop.context.db):
            if task.schedule:
                owed = [task.schedule.anchor + STEP * (number + 1) for number in range(LIMIT)]
                assert (sorted(by_task[task.name]), task.used) == (owed, LIMIT), "lost or miscounted"
        in_order = sorted((int(run.task[1:]) // 2, run.started_at, run.finished_at) for run in started)
        assert all(a[0] != b[0] or a[2] <= b[1] for a, b in itertools.pairwise(in_order)), "receipts overlap"
        assert self.value("SELECT (SELECT COUNT(*) FROM claims) + (SELECT COUNT(*) FROM procrastinate_jobs)") == 0
        assert not [item for item in self.laptop.inbox(most=10**6) if item.reason in ("clock", "internal")]
        assert {run.host for run in started} == {"plain", "remote", "fast-clock"}
        states = collections.Counter()
        for run in history:
            states[run.state] += run.occurrences
        return states


def test_five_thousand_occurrences_are_accounted_for_once_through_every_fault(
    machine, postgres, ledger, relay, outside
):
    campaign = Campaign(machine, relay.through(ledger), outside)
    plain, remote, fast = campaign.workers
    argv = [sys.executable, "-c", "from rotina.model.instants import wall_clock; print(wall_clock())"]
    assert int(subprocess.check_output(argv, env=fast.environment)) - fast.context.now() > 60_000
    end_while_down, end_while_cut = campaign.start_witness("down", plain), campaign.start_witness("cut", remote)
    campaign.add_tasks()

    campaign.go_on()
    campaign.kill(fast)
    campaign.go_on()
    with postgres.down():
        end_while_down()
    campaign.go_on()
    relay.cut_after = b"BEGIN"  # with the ledger's lock in its hands
    eventually(lambda: relay.is_cut)
    end_while_cut()
    campaign.go_on()
    relay.is_cut = False
    for name in ("down", "cut"):
        witness = campaign.laptop.finished(campaign.laptop.history(name)[0].id)
        assert (witness.state, witness.summary) == ("succeeded", name)
    for fault in itertools.cycle(range(6)):
        campaign.go_on()
        if campaign.is_over():
            break
        if fault % 2:
            campaign.kill(campaign.workers[fault // 2])
        elif fault:
            relay.drop_after = b"COMMIT"
        else:
            with postgres.down():
                pass

    states = campaign.audit()
    print(dict(states))
    assert states.total() == TASKS * LIMIT == 5000
