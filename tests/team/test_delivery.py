"""Procrastinate says whom to wake, and the ledger alone says what runs."""

import contextlib
import os
import select

import pytest

from rotina.ledger import runs
from rotina.model.options import read_values
from rotina.service import defining
from rotina.service.tasks import create
from rotina.team.courier import Courier
from tests.support.waiting import eventually


@pytest.fixture
def worker(crew):
    """Gives a machine whose courier is real, and whose scheduler ticks only when the test says."""
    with contextlib.ExitStack() as stack:

        def join(name, label):
            world = crew.join(name, label)
            os.mkfifo(world.context.home.bell)
            bell = os.open(world.context.home.bell, os.O_RDWR)
            stack.callback(os.close, bell)
            world.was_rung = lambda: bool(select.select([bell], [], [], 0)[0] and os.read(bell, 1000))
            stack.callback(Courier(world.context.home, world.db, [label]).close)
            eventually(world.was_rung)  # it listens
            return world

        yield join


def queue(world, name, **options):
    """As a tick does: with no word to anyone."""
    with world.db.write():
        draft = defining.draft(world.context, name, read_values({"command": "true", **options}))
        return runs.enqueue(world.db, create(world.context, name, draft, world.now), "manual", world.now)


def jobs(world):
    return [tuple(row) for row in world.db.rows("SELECT queue_name, args, status::text FROM procrastinate_jobs")]


def test_a_ready_run_wakes_its_own_pool_and_its_job_goes_when_it_starts(worker):
    one, two, other = worker("one", "pool"), worker("two", "pool"), worker("other", "elsewhere")
    run_id = queue(other, "t", runs_on="pool", no_project=True)
    for world in (one, two):  # the one that fetched it has not taken it, so the other is woken too
        eventually(world.was_rung)
    assert (jobs(one), other.was_rung()) == ([("label:pool", {"run_id": run_id}, "doing")], False)
    two.tick()
    assert (two.at_work, jobs(one)) == (["t"], [])


def test_a_job_is_part_of_its_runs_transaction(worker):
    one = worker("one", "pool")
    with contextlib.suppress(ZeroDivisionError), one.db.write():
        queue(one, "undone", runs_on="pool", no_project=True)
        raise ZeroDivisionError
    one.add("at-once", when="in 5 seconds", runs_on="pool", no_project=True)
    one.sleep("5s")
    assert one.at_work == ["at-once"]
    assert one.db.value("SELECT is_called FROM procrastinate_jobs_id_seq") is False


def test_a_lost_or_repeated_job_neither_loses_nor_doubles_a_run(worker):
    one, two = worker("one", "pool"), worker("two", "pool")
    lost, repeated = (queue(one, name, runs_on="pool", no_project=True) for name in ("lost", "repeated"))
    with one.db.write():
        one.db.execute("SELECT withdraw(?), offer(?), offer(?)", lost, repeated, repeated)
    for world in (one, two, one):
        world.tick()
    assert ([job.run.id for job in one.started + two.started], jobs(one)) == ([lost, repeated], [])


def test_a_freed_project_wakes_the_pool_that_waits_for_it(worker):
    one, two = worker("one", "a"), worker("two", "b")
    queue(one, "first", runs_on="a", project="/srv/app")
    one.tick()
    queue(one, "second", runs_on="b", project="/srv/app/")
    eventually(two.was_rung)
    assert two.tick().start == []
    one.finish()
    eventually(two.was_rung)
    assert [job.task.name for job in two.tick().start] == ["second"]


def test_couriers_listen_again_after_a_restart(worker, postgres):
    one, two = worker("one", "a"), worker("two", "b")
    with postgres.down():
        pass
    eventually(two.was_rung)
    one.db.wake_schedulers()
    assert eventually(two.was_rung)
