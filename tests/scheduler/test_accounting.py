"""Whatever happens, every occurrence is accounted for exactly once and no two runs overlap."""

import collections
import contextlib
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rotina.ledger import tasks as stored_tasks
from rotina.model.errors import RefusedError
from rotina.model.instants import HOUR, MINUTE, SECOND
from rotina.model.outcome import Outcome
from rotina.model.schedule import Interval, Once
from rotina.scheduler.lapses import LONG_STEP_BACK
from rotina.service import runs, tasks
from tests.support.world import World

NAMES = st.sampled_from(["a", "b", "c"])
SCHEDULES = st.sampled_from(["every 1m", "every 150s", "*/5 * * * *", "in 3 minutes"])
PAUSES = st.sampled_from([SECOND, 30 * SECOND, MINUTE, 90 * SECOND, 5 * MINUTE, 17 * MINUTE, HOUR])
MOST_AT_ONCE = 2


def instants(schedule, after, until):
    """By plain arithmetic, apart from the product's calendar."""
    if isinstance(schedule.rule, Once):
        return [schedule.rule.at] if after < schedule.rule.at <= until else []
    start, step = (schedule.anchor, schedule.rule.every) if isinstance(schedule.rule, Interval) else (0, 5 * MINUTE)
    return list(range(start + max((after - start) // step + 1, 1) * step, until + 1, step))


class Expected:
    """What one task is owed, going by the times at which it was looked at while active."""

    def __init__(self, stored, now):
        self.id, self.schedule, self.limit = stored.id, stored.schedule, stored.definition.options.limit
        self.seen_until = now
        self.is_paused = False
        self.owed = set()


class CrashError(Exception):
    pass


class Accounting(RuleBasedStateMachine):
    def __init__(self, new_ledger):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = World(Path(self.folder.name).resolve(), **new_ledger())
        self.world.configure(max_runs=MOST_AT_ONCE)
        self.living, self.all = {}, []
        self.latest = self.world.now

    def teardown(self):
        self.world.db.close()
        self.folder.cleanup()

    def rows(self, task):
        sql = """SELECT due_at, last_due_at, occurrences, definition_id, started_at FROM runs
                 WHERE task_id = ? AND trigger = 'schedule' AND occurrences > 0"""
        return self.world.db.rows(sql, task.id)

    def look_at(self, task):
        now = self.world.now
        self.latest = max(self.latest, now)
        if task.is_paused:
            return
        # A stretch recorded before the clock stepped back stands for all of its time.
        stretches = [(row[0], row[1]) for row in self.rows(task)]
        for instant in instants(task.schedule, task.seen_until, now):
            if len(task.owed) != task.limit and not any(first <= instant <= last for first, last in stretches):
                task.owed.add(instant)
        task.seen_until = max(task.seen_until, now)

    def tick(self, ended=()):
        world = self.world
        was_put_right = self.latest - world.now > LONG_STEP_BACK
        if was_put_right:
            self.latest = world.now
            for task in self.living.values():
                started = {row[0] for row in self.rows(task) if row[4] is not None}
                task.owed = {instant for instant in task.owed if instant <= world.now or instant in started}
                task.seen_until = min(task.seen_until, world.now)
        self.latest = max(self.latest, world.now)
        for task in self.living.values():
            self.look_at(task)
        world.tick(ended)
        for task in self.living.values() if was_put_right else ():
            task.schedule = stored_tasks.get(world.db, task.id).schedule

    @initialize(when=SCHEDULES, other=SCHEDULES)
    def begin(self, when, other):
        self.add("a", when, None, False, "one")
        self.add("b", other, 5, True, "one")

    @rule(
        name=NAMES,
        when=SCHEDULES,
        limit=st.sampled_from([None, 2, 7]),
        catch_up=st.booleans(),
        project=st.sampled_from(["one", "two", "three"]),
    )
    def add(self, name, when, limit, catch_up, project):
        if name not in self.living:
            self.world.add(name, when=when, limit=limit, catch_up=catch_up, project=self.world.folder(project))
            self.living[name] = Expected(stored_tasks.named(self.world.db, name), self.world.now)
            self.all.append(self.living[name])
            self.latest = max(self.latest, self.world.now)

    @rule(name=NAMES, when=st.none() | SCHEDULES)
    def edit(self, name, when):
        if task := self.living.get(name):
            self.look_at(task)
            self.world.edit(name, command="echo edited", **({"when": when} if when else {}))
            if (schedule := stored_tasks.get(self.world.db, task.id).schedule) != task.schedule:
                task.schedule, task.seen_until = schedule, self.world.now

    @rule(name=NAMES)
    def pause(self, name):
        if task := self.living.get(name):
            self.look_at(task)
            task.is_paused = tasks.pause(self.world.context, [name])[0].state == "paused"

    @rule(name=NAMES)
    def resume(self, name):
        if (task := self.living.get(name)) and task.is_paused:
            task.is_paused = False
            if task.schedule.is_once:
                self.look_at(task)
            task.seen_until = max(task.seen_until, self.world.now)
            self.latest = max(self.latest, self.world.now)
            tasks.resume(self.world.context, [name])

    @rule(name=NAMES)
    def delete(self, name):
        if task := self.living.pop(name, None):
            self.look_at(task)
            tasks.delete(self.world.context, [name])

    @rule(name=NAMES)
    def run_by_hand(self, name):
        if name in self.living:
            with contextlib.suppress(RefusedError):
                runs.start(self.world.context, name)
                self.latest = max(self.latest, self.world.now)

    @rule(pause=PAUSES, is_noticed=st.sampled_from([True, True, False]))
    def sleep(self, pause, is_noticed):
        self.world.now += pause
        if is_noticed:
            self.tick()

    @rule(step=PAUSES)
    def step_back(self, step):
        self.world.now -= step
        self.tick()

    @precondition(lambda self: self.world.running)
    @rule(state=st.sampled_from(["succeeded", "failed", "stopped"]))
    def finish(self, state):
        self.tick([Outcome(run_id=next(iter(self.world.running)), state=state)])

    @rule(pause=PAUSES)
    def crash_in_mid_tick(self, pause):
        world = self.world
        world.now += pause
        with contextlib.suppress(CrashError), world.db.write():
            world.scheduler.tick(world.now)
            raise CrashError
        world.restart()
        self.tick([Outcome(run_id=run_id, state="interrupted", reason="crash") for run_id in world.running])

    @invariant()
    def each_occurrence_has_one_row(self):
        for task in self.all:
            accounted = []
            for first, last, occurrences, definition_id, _ in self.rows(task):
                schedule = stored_tasks.definition_of(self.world.db, definition_id).schedule
                covered = [first, *instants(schedule, first, last)]
                assert len(covered) == occurrences
                accounted += covered
            assert sorted(accounted) == sorted(task.owed)
            assert stored_tasks.get(self.world.db, task.id).used == len(task.owed)

    @invariant()
    def nothing_starts_twice(self):
        jobs = self.world.started
        assert len({job.run.id for job in jobs}) == len(jobs)
        occurrences = collections.Counter((job.task.id, job.run.due_at) for job in jobs if job.run.due_at)
        assert all(count == 1 for count in occurrences.values())

    @invariant()
    def nothing_overlaps(self):
        jobs = self.world.running.values()
        assert len(jobs) <= MOST_AT_ONCE
        assert len({job.task.id for job in jobs}) == len({job.task.project for job in jobs}) == len(jobs)
        marked = self.world.db.column("SELECT id FROM runs WHERE state = 'running'")
        assert set(marked) == set(self.world.running) == set(self.world.db.column("SELECT run_id FROM claims"))


def test_every_occurrence_is_accounted_for_once_and_nothing_overlaps(new_ledger):
    quick = settings(
        max_examples=60,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Accounting(new_ledger), settings=quick)
