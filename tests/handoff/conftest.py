import pytest

from rotina.home import Home
from rotina.ledger.exchange import LedgerStore
from rotina.ledger.schema import open_ledger
from tests.support.exchanges import Desk


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "troca"


@pytest.fixture
def folder(shared):
    return Desk.in_folder(shared)


@pytest.fixture
def ledger(tmp_path):
    db = open_ledger(Home.at(tmp_path / "ledger-home"), {})
    yield Desk(LedgerStore(db), tmp_path / "scratch")
    db.close()


@pytest.fixture(params=["folder", "ledger"])
def desk(request):
    """The protocol is one logic, so it is tested on both kinds of store."""
    return request.getfixturevalue(request.param)
