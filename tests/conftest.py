import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import Rotina
from tests.support.model import ScriptedModel
from tests.support.world import World


@pytest.fixture
def root():
    """A folder that is not under /tmp, which a sandbox might leave writable and so hide a leak."""
    folder = Path(tempfile.mkdtemp(prefix="rotina-test-", dir="/var/tmp")).resolve()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def outside(root):
    folder = root / "outside"
    folder.mkdir()
    return folder


@pytest.fixture
def rotina(root):
    command = Rotina(root)
    yield command
    command.close()


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def postgres():
    from tests.support.postgres import shared_server

    return shared_server()


@pytest.fixture(params=["sqlite", "postgres"])
def new_ledger(request):
    """Gives the variables that select an empty ledger."""
    return dict if request.param == "sqlite" else request.getfixturevalue("postgres").new_ledger


@pytest.fixture
def world(tmp_path, new_ledger):
    made = World(tmp_path.resolve(), **new_ledger())
    yield made
    made.db.close()
