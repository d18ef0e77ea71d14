import pytest

from tests.support.web import Site


@pytest.fixture
def site(rotina):
    return Site(rotina)
