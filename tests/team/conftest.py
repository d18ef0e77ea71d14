import contextlib

import pytest

from tests.support.team import Crew, Machine, Relay


@pytest.fixture
def ledger(postgres):
    return postgres.new_ledger()


@pytest.fixture
def machine(root, ledger):
    """Gives a home of that name on the team's ledger."""
    with contextlib.ExitStack() as stack:
        yield lambda name, ledger=ledger: stack.enter_context(contextlib.closing(Machine(root, name, ledger)))


@pytest.fixture
def relay(postgres):
    with contextlib.closing(Relay(postgres.port)) as made:
        yield made


@pytest.fixture
def crew(tmp_path, ledger):
    made = Crew(tmp_path.resolve(), ledger)
    yield made
    for world in made.members:
        world.db.close()
