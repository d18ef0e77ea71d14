"""Runs one turn on any driver, with an attendant that remembers what it was told."""

import tempfile
from dataclasses import dataclass, field

from rotina.agents.contract import Turn
from rotina.model.permissions import Confinement, Decision
from rotina.processes.supervisor import supervised

SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}},
    "required": ["summary"],
    "additionalProperties": False,
}


@dataclass
class Recorder:
    """`decide` is the decision on every request, or a function from a request to one."""

    decide: object = field(default=Decision(False, "Denied by the test."))
    thread: str | None = None
    enforced_by: str | None = None
    entries: list = field(default_factory=list)
    usages: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def began(self, thread, enforced_by):
        self.thread, self.enforced_by = thread, enforced_by

    def note(self, entry):
        self.entries.append(entry)

    def spent(self, usage):
        self.usages.append(usage)

    def ask(self, request):
        self.requests.append(request)
        return self.decide(request) if callable(self.decide) else self.decide

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]


def run_turn(
    driver,
    environment,
    folder,
    attendant=None,
    *,
    sandbox="workspace-write",
    network=False,
    writable=(),
    read_only=(),
    hidden=(),
    temporary=None,
    scratch=None,
    supervisor=None,
    **turn,
):
    """The driver's reply. Paths may be `Path`s; other keywords are fields of `Turn`."""
    with (
        tempfile.TemporaryDirectory(prefix="run-") as own_temporary,
        tempfile.TemporaryDirectory(prefix="driver-") as own_scratch,
        supervised("The turn", 120) as own_supervisor,
    ):
        confinement = Confinement(
            sandbox=sandbox,
            network=network,
            folder=str(folder),
            temporary=str(temporary or own_temporary),
            writable=tuple(map(str, writable)),
            read_only=tuple(map(str, read_only)),
            hidden=tuple(map(str, hidden)),
        )
        fields = {
            "prompt": "Do the scripted work.",
            "schema": SCHEMA,
            "confinement": confinement,
            "environment": {**environment, "TMPDIR": confinement.temporary},
            "scratch": str(scratch or own_scratch),
            "may_ask": True,
        }
        return driver.run(Turn(**fields | turn), supervisor or own_supervisor, attendant or Recorder())
