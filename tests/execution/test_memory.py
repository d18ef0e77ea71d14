"""A scheduler lives for months, so a run that has ended must not wait for the garbage collector."""

import gc
import weakref

import pytest

from rotina.execution.context import Execution, Site
from rotina.execution.steps import execute
from rotina.processes.pool import KeeperPool
from rotina.service import runs


@pytest.fixture
def without_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("without_collector")
@pytest.mark.parametrize(("ending", "reason"), [("true", None), ("exit 1", "exit"), ("sleep 600", "timeout")])
def test_nothing_keeps_a_run_or_its_output(world, ending, reason):
    world.add("t", command=f"echo said; {ending}", timeout="1s" if reason == "timeout" else "1h")
    runs.start(world.context, "t")
    [job] = world.tick().start
    with KeeperPool() as keepers:
        execution = Execution(Site(world.context.home, world.db, keepers, {}), job)
        outcome = execute(execution)

    assert outcome.reason == reason
    assert execution.outcome.output == execution.recorder.take_unstored() == []
    remains = weakref.ref(execution)
    del execution
    assert remains() is None
