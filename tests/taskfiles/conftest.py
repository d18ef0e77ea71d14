import pytest
from msgspec.structs import replace

from rotina.ledger import tasks
from rotina.service.applying import apply
from tests.support.cli import Rotina

MONDAY = 1_924_941_600_000 + 6 * 86_400_000  # 2031-01-06 10:00 UTC


class Desk:
    """A home with no scheduler, under a clock that the test moves."""

    def __init__(self, rotina):
        self.rotina, self.project, self.now = rotina, rotina.project, MONDAY

    @property
    def context(self):
        return replace(self.rotina.context, now=lambda: self.now)

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def apply(self, content, name="t.md", **settings):
        return apply(self.context, [self.write(name, content)], **settings)[0]

    def task(self, name="t"):
        return tasks.named(self.context.db, name)

    def options(self, name="t"):
        return self.task(name).definition.options

    @property
    def names(self):
        return tasks.names(self.context.db)


@pytest.fixture
def desk(rotina, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    rotina.environment["ROTINA_AUTOSTART"] = "0"
    return Desk(rotina)


@pytest.fixture
def other_desk(root):
    other = Rotina(root / "other")
    yield Desk(other)
    other.close()
