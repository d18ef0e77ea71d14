"""What is made ready just before a due time."""

import os

import psutil
import pytest

from rotina.execution.context import Site
from rotina.ledger import tasks
from rotina.model.instants import HOUR
from rotina.processes.pool import KeeperPool
from rotina.scheduler.warm_up import warm_up


def prepared(world, due_at, free_slots):
    """The tasks that got a state folder, and the number of keepers."""
    home, before = world.context.home, set(psutil.Process().children())
    with KeeperPool() as pool:
        warm_up(Site(home, world.db, pool, {}), world.scheduler.routes, due_at, free_slots)
        keepers = len(set(psutil.Process().children()) - before)
    return [task.name for task in tasks.living(world.db) if os.path.isdir(home.task_state(task.id))], keepers


@pytest.mark.parametrize(("free_slots", "keepers"), [(8, 2), (1, 1), (-1, 0)])
def test_only_what_is_due_on_this_machine_is_prepared(world, free_slots, keepers):
    world.now = world.db.now()
    for name in ("one", "two", "elsewhere"):
        world.add(name, when="in 1 hour")
    world.add("later", when="in 2 hours")
    with world.db.write():
        tasks.set_route(world.db, tasks.named(world.db, "elsewhere"), tasks.host_route("another"))

    assert prepared(world, world.now + HOUR, free_slots) == (["one", "two"], keepers)


def test_no_folder_is_made_once_the_time_has_come(world):
    world.now = world.db.now() - HOUR
    world.add("due", when="in 1 hour")

    assert prepared(world, world.now + HOUR, 8) == ([], 1)
