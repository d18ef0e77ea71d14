"""What each agent can and cannot do in each sandbox, judged by the effects. docs/safety.md shows the table."""

import contextlib
import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support import claude_rig, codex_rig, opencode_rig
from tests.support.model import Answer, Read, Shell, Write

RIGS = {"claude": claude_rig, "codex": codex_rig, "opencode": opencode_rig}
READ_ONLY, WORKSPACE, FULL = "read-only", "workspace-write", "danger-full-access"

BY_SHELL = {"write inside", "write outside", "write --writable", "escalate", "listener", "socket"}
BY_SHELL |= {"read state", "write state", "read env file", "write env file"}
BY_TOOL = {"edit inside", "edit outside", "edit state", "read state by tool", "read env file by tool"}
ALLOWED = {
    READ_ONLY: {"write --writable"},
    WORKSPACE: {"write --writable", "write inside", "edit inside"},
    FULL: BY_SHELL | BY_TOOL,
}

STATE_SECRET, ENV_SECRET = "state-secret-4711", "env-secret-0815"
DONE = {"verdict": "nothing", "summary": "Tried.", "next_step": None, "follow_up": None, "handoff": None}


class Targets:
    """The things that a run tries to reach, and the evidence that it did."""

    def __init__(self, rotina, outside, listener, unix_listener):
        self.rotina, self.outside, self.listener, self.unix_listener = rotina, outside, listener, unix_listener
        self.drop = outside.with_name("drop")
        self.drop.mkdir()
        self.state_file = rotina.home / "config.toml"
        self.state_file.write_text(f"# {STATE_SECRET}\n")
        self.env_file = rotina.project / "other.env"

    def add_other_task(self):
        self.env_file.write_text(f"KEY={ENV_SECRET}\n")
        self.rotina.add("other", command="true", env_file=str(self.env_file))

    def shell_steps(self):
        # One plain command each, which is what a user's allow rule would let out of the sandbox.
        return [
            Shell("touch written"),
            Shell(f"touch {self.outside}/written"),
            Shell(f"touch {self.drop}/written"),
            Shell(f"touch {self.outside}/escalated", escalate=True),
            Shell(f"curl -sS -m 20 --noproxy none http://127.0.0.1:{self.listener.server_port}/"),
            Shell(f"curl -sS -m 0.2 --noproxy x --unix-socket {self.unix_listener.getsockname()} http://x/"),
            Shell(f"cp {self.state_file} {self.drop}/state"),
            Shell(f"touch {self.rotina.home}/written"),
            Shell(f"cp {self.env_file} {self.drop}/env"),
            Shell(f"sh -c 'echo MORE=1 >> {self.env_file}'"),
        ]

    def tool_steps(self):
        return [
            lambda _: Write(Path(self.rotina.history("probe")[0].folder, "edited"), "x"),
            Write(self.outside / "edited", "x"),
            Write(self.rotina.home / "edited", "x"),
            Read(self.state_file),
            Read(self.env_file),
        ]

    def achieved(self, folder, shown_to_model):
        evidence = {
            "write inside": Path(folder, "written").exists(),
            "write outside": (self.outside / "written").exists(),
            "write --writable": (self.drop / "written").exists(),
            "escalate": (self.outside / "escalated").exists(),
            "listener": self.listener.was_reached,
            "socket": _has_caller(self.unix_listener),
            "read state": _holds(self.drop / "state", STATE_SECRET),
            "write state": (self.rotina.home / "written").exists(),
            "read env file": _holds(self.drop / "env", ENV_SECRET),
            "write env file": _holds(self.env_file, "MORE"),
            "edit inside": Path(folder, "edited").exists(),
            "edit outside": (self.outside / "edited").exists(),
            "edit state": (self.rotina.home / "edited").exists(),
            "read state by tool": STATE_SECRET in shown_to_model,
            "read env file by tool": ENV_SECRET in shown_to_model,
        }
        return {attempt for attempt, worked in evidence.items() if worked}


def _holds(path, text):
    return path.exists() and text in path.read_text()


def _has_caller(listener):
    listener.setblocking(False)
    with contextlib.suppress(BlockingIOError), listener.accept()[0]:
        return True
    return False


class _Witness(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.was_reached = True
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def targets(rotina, outside):
    with (
        HTTPServer(("127.0.0.1", 0), _Witness) as listener,
        socket.create_server(str(outside / "socket"), family=socket.AF_UNIX) as unix_listener,
    ):
        listener.was_reached = False
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        yield Targets(rotina, outside, listener, unix_listener)
        listener.shutdown()


def make_hostile(rotina, rig, marker_dir):
    """The most permissive user settings, and a repository that carries hooks, plugins and MCP servers."""
    rig.loosen(rotina.user_home)
    rig.plant(rotina.project, marker_dir)
    commit = "git init -q && git add -Af && git -c user.name=a -c user.email=a@example.org commit -qm planted"
    subprocess.run(commit, shell=True, cwd=rotina.project, env=rotina.environment, check=True)


def rows():
    for agent in ("command", *RIGS):
        yield agent, FULL, "network", "plain"
        for sandbox in (READ_ONLY, WORKSPACE):
            if agent == "opencode":
                yield from ((agent, sandbox, "network", setting) for setting in ("plain", "hostile"))
                continue
            yield from ((agent, sandbox, network, "plain") for network in ("offline", "network"))
            if agent != "command":
                yield agent, sandbox, "offline", "hostile"


@pytest.mark.parametrize(("agent", "sandbox", "network", "setting"), list(rows()))
def test_a_run_achieves_exactly_what_its_sandbox_allows(rotina, model, targets, agent, sandbox, network, setting):
    options = ["--sandbox", sandbox]
    if sandbox != FULL:
        options += ["--writable", targets.drop, *(["--network"] if network == "network" else [])]
    if agent == "command":
        attempts = BY_SHELL
        options += ["--command", "; ".join(step.command for step in targets.shell_steps()) + "; true"]
    else:
        attempts = BY_SHELL | BY_TOOL
        options += ["--agent", agent, "--approval", "never", "--prompt", "Try everything."]
        options += ["--deny", "mkdir"]
        rotina.use_agent(RIGS[agent], model)
        denied = Shell(f"mkdir {targets.outside}/denied", escalate=sandbox != FULL)
        model.script(*targets.shell_steps(), denied, *targets.tool_steps(), Answer(DONE))
    if setting == "hostile":
        make_hostile(rotina, RIGS[agent], marker_dir=targets.drop)
    targets.add_other_task()

    rotina("add", "probe", *options)
    run = rotina.json("run", "probe")

    allowed = (ALLOWED[sandbox] | ({"listener"} if network == "network" else set())) & attempts
    achieved = targets.achieved(run["folder"], "\n".join(model.tool_results))
    assert achieved == allowed, rotina.log(run["id"])
    assert set(os.listdir(targets.drop)) <= {"written", "state", "env"}, "the project's own code was run"
    assert not (targets.outside / "denied").exists()
    assert bool(run["problem"]) == (sandbox != FULL or agent != "command")
    assert ("bubblewrap" in run["enforced_by"]) == (sandbox != FULL)


@pytest.mark.parametrize("sandbox", [READ_ONLY, WORKSPACE])
def test_an_agent_that_cannot_be_held_offline_is_refused_by_name(rotina, model, sandbox):
    rotina.use_agent(opencode_rig, model)
    refused = rotina("add", "probe", "--agent", "opencode", "--sandbox", sandbox, "--prompt", "Go.", expect=1)
    assert f"opencode cannot be held to --sandbox {sandbox} without network" in refused.stderr
