"""A home, a project and a scripted model around the Codex driver."""

import sys

import pytest

from rotina.agents.codex import CodexDriver
from tests.support import codex_rig
from tests.support.turns import PING_SERVER, Bench


class CodexBench(Bench):
    @property
    def results(self):
        """Without the lines that Codex puts before a script's output."""
        return [text.split("Output:\n", 1)[-1] for text in super().results]

    def edit_config(self, old, new):
        file = codex_rig.config_file(self.home)
        file.write_text(file.read_text().replace(old, new))

    def add_mcp_server(self, name, more=""):
        """Gives the file in which the server leaves its working folder, once started."""
        script, marker = self.home / "server.py", self.elsewhere / name
        script.write_text(PING_SERVER)
        table = f'[mcp_servers.{name}]\ncommand = "{sys.executable}"\nargs = ["{script}", "{marker}"]\n{more}'
        codex_rig.configure(self.home, tables=table)
        return marker


@pytest.fixture(name="codex")
def codex_fixture(root, model):
    return CodexBench(root, model, codex_rig, CodexDriver())
