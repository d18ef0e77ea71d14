"""Runs one turn on any driver, with an attendant that remembers what it was told."""

import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, field

import pytest

from rotina.agents.contract import Turn
from rotina.model.errors import RunError
from rotina.model.permissions import Confinement, Decision
from rotina.processes.supervisor import supervised
from tests.support.model import Answer, HttpError, Say, UsageLimit

SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}},
    "required": ["summary"],
    "additionalProperties": False,
}

# An MCP server that leaves its working folder in the file that it is given.
PING_SERVER = """\
import json, os, pathlib, sys

pathlib.Path(sys.argv[1]).write_text(os.getcwd())
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "test", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}
        print(json.dumps(answer), flush=True)
"""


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
        nullcontext(supervisor) if supervisor else supervised("The turn", 120) as supervisor,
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
        return driver.run(Turn(**fields | turn), supervisor, attendant or Recorder())


class Bench:
    """A home, a project and a folder outside both, around one driver and its rig."""

    def __init__(self, root, model, rig, driver):
        self.model, self.rig, self.driver = model, rig, driver
        self.home, self.project, self.elsewhere = (root / name for name in ("home", "project", "elsewhere"))
        for folder in (self.home, self.project, self.elsewhere):
            folder.mkdir()
        self.environment = rig.prepare(self.home, model)
        self.seen = Recorder()
        self._earlier_results = 0

    def run(self, *steps, decide=None, folder=None, **options):
        """Play the steps and then answer, unless they end the turn. `seen` and `results` tell of it alone."""
        self.seen = Recorder(decide) if decide else Recorder()
        self._earlier_results = len(self.model.tool_results)
        is_ended = steps and isinstance(steps[-1], Answer | Say | HttpError | UsageLimit)
        self.model.script(*steps, *([] if is_ended else [Answer({"summary": "Done."})]))
        return run_turn(self.driver, self.environment, folder or self.project, self.seen, **options)

    def fail(self, *steps, **options):
        """The error that the turn ends with."""
        with pytest.raises(RunError) as caught:
            self.run(*steps, **options)
        return caught.value

    @property
    def results(self):
        return self.model.tool_results[self._earlier_results :]

    def ask_driver(self, method, *arguments):
        with supervised(method, 60) as supervisor:
            return getattr(self.driver, method)(*arguments, self.environment, supervisor)

    def converse(self, *options):
        self.model.script(Say("The first answer."))
        return self.rig.converse(self.environment, self.project, "The first question.", *options)
