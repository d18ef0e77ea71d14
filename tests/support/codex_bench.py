"""A home, a project and a scripted model around the Codex driver."""

import sys

import pytest

from rotina.agents.codex import CodexDriver
from rotina.processes.supervisor import supervised
from tests.support import codex_rig
from tests.support.model import Say, ScriptedModel
from tests.support.turns import Recorder, run_turn

_MCP_SERVER = """\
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


class Bench:
    def __init__(self, root, model):
        self.model = model
        self.home, self.project, self.elsewhere = (root / name for name in ("home", "project", "elsewhere"))
        for folder in (self.home, self.project, self.elsewhere):
            folder.mkdir()
        self.environment = codex_rig.prepare(self.home, model)
        self.driver = CodexDriver()
        self.seen = Recorder()

    def run(self, *steps, decide=None, folder=None, **options):
        """Play the steps and then say something. `seen` and `results` tell of this turn alone."""
        self.seen = Recorder(decide) if decide else Recorder()
        self._earlier_results = len(self.model.tool_results)
        self.model.script(*steps, Say("Done."))
        return run_turn(self.driver, self.environment, folder or self.project, self.seen, **options)

    @property
    def results(self):
        return [text.split("Output:\n", 1)[-1] for text in self.model.tool_results[self._earlier_results :]]

    def ask_driver(self, method, *arguments):
        with supervised(method, 60) as supervisor:
            return getattr(self.driver, method)(*arguments, self.environment, supervisor)

    def converse(self, *options):
        self.model.script(Say("The first answer."))
        return codex_rig.converse(self.environment, self.project, "The first question.", *options)

    def edit_config(self, old, new):
        file = codex_rig.config_file(self.home)
        file.write_text(file.read_text().replace(old, new))

    def add_mcp_server(self, name, more=""):
        """Gives the file in which the server leaves its working folder, once started."""
        script, marker = self.home / "server.py", self.elsewhere / name
        script.write_text(_MCP_SERVER)
        table = f'[mcp_servers.{name}]\ncommand = "{sys.executable}"\nargs = ["{script}", "{marker}"]\n{more}'
        codex_rig.configure(self.home, tables=table)
        return marker


@pytest.fixture(name="codex")
def codex_fixture(tmp_path):
    with ScriptedModel() as model:
        yield Bench(tmp_path, model)
