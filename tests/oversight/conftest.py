import pytest

from tests.support.receivers import Webhook


@pytest.fixture
def new_hook():
    hooks = []
    yield lambda: hooks.append(Webhook()) or hooks[-1]
    for each in hooks:
        each.close()


@pytest.fixture
def hook(new_hook):
    return new_hook()
