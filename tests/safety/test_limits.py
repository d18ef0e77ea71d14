"""The sandbox around everything else that a run starts, through the real command line."""

import os
import shlex
import shutil
import socket
import subprocess

import pytest

from tests.support import claude_rig, codex_rig, opencode_rig
from tests.support.cli import PROGRAM
from tests.support.model import Say, Shell
from tests.support.waiting import eventually

AGENTS = {"claude": claude_rig, "codex": codex_rig, "opencode": opencode_rig}
SANDBOXED = {"sandbox": "workspace-write", "network": True}


def add_one_of_each(rotina, model):
    rotina.add("command", command="touch ran", **SANDBOXED)
    for agent, rig in AGENTS.items():
        rotina.use_agent(rig, model)
        rotina.add(agent, agent=agent, prompt="Go.", **SANDBOXED)
    return ["command", *AGENTS]


@pytest.mark.parametrize(
    ("hindrance", "cause"),
    [
        (["--ro-bind", os.devnull, shutil.which("bwrap")], "needs bubblewrap"),
        (["--unshare-user", "--disable-userns", "--cap-drop", "ALL"], "bubblewrap cannot make a sandbox"),
    ],
    ids=["missing", "forbidden"],
)
def test_without_bubblewrap_no_sandboxed_run_starts_and_the_fix_is_given(rotina, model, hindrance, cause):
    names = add_one_of_each(rotina, model)
    rotina.add("free", command="true")
    hindered = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", *hindrance, PROGRAM, "serve"]
    with subprocess.Popen(hindered, env=rotina.environment) as scheduler:
        try:
            eventually(rotina.context.home.has_scheduler)
            runs = [rotina.run(name) for name in names]
            assert rotina.run("free").state == "succeeded"
        finally:
            scheduler.kill()
    for run in runs:
        assert (run.state, run.reason) == ("failed", "setup")
        for words in (cause, "Debian", "apt install bubblewrap", "Ubuntu 24.04", "apparmor_parser", "Fedora"):
            assert words in run.summary
    assert not (rotina.project / "ran").exists()
    assert model.requests == []


def test_gates_setup_and_check_run_inside_and_only_setup_has_network(rotina, outside):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"bash -c ': > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}'"

        def attempts(name):
            tries = f"touch {name} {outside}/{name}; cat {rotina.home}/ledger.db > {name}"
            return f"({tries}; {connect} && touch {name}-online) 2>/dev/null; echo {name}"

        steps = ["if", "if-changed", "if-new", "setup", "command", "check"]
        options = [part for step in steps for part in (f"--{step}", attempts(step))]
        rotina("add", "t", "--sandbox", "workspace-write", *options)
        assert rotina.json("run", "t")["state"] == "succeeded"
    assert {path.name: path.stat().st_size for path in rotina.project.iterdir()} == dict.fromkeys(
        [*steps, "setup-online"], 0
    )
    assert os.listdir(outside) == []


def test_state_is_hidden_even_when_the_project_contains_it(rotina, root):
    rotina.add("neighbour", command="echo private > $ROTINA_STATE/note")
    rotina.run("neighbour")
    refused = ["cat rotina/ledger.db", "cat rotina/state/*/note", "touch rotina/requirements.toml"]
    refused += ["mv rotina moved", "echo > rotina/scheduler.bell"]
    allowed = ["touch mine", "touch $ROTINA_STATE/mine", "mktemp"]
    line = "; ".join(f"({each}) >/dev/null 2>&1 && echo {shlex.quote(each)}" for each in refused + allowed)
    rotina("add", "t", "--project", root, "--sandbox", "workspace-write", "--command", line)
    assert rotina.json("run", "t")["summary"].splitlines() == allowed


def test_a_writable_folder_swapped_for_a_link_by_another_run_opens_nothing(rotina, outside):
    (rotina.project / "out").mkdir()
    rotina("add", "writer", "--sandbox", "read-only", "--writable", "out", "--command", "touch out/x")
    rotina.add("swapper", sandbox="workspace-write", command=f"rm -r out && ln -s {outside} out")
    assert [rotina.run(name).state for name in ("writer", "swapper")] == ["succeeded", "succeeded"]
    run = rotina.run("writer")
    assert (run.state, run.reason) == ("failed", "setup")
    assert "symbolic link" in run.summary
    assert os.listdir(outside) == []


@pytest.mark.parametrize("env_file", ["real.env", "link.env", "gone.env"])
def test_a_run_cannot_give_a_task_with_full_access_another_env_file(rotina, env_file):
    for name in ("real.env", "gone.env"):
        (rotina.project / name).write_text("WHO=owner\n")
    (rotina.project / "link.env").symlink_to("real.env")
    rotina("add", "trusted", "--env-file", env_file, "--command", "touch by-$WHO")
    (rotina.project / "gone.env").unlink()
    rotina.add("planter", sandbox="workspace-write", command=f"rm -rf {env_file}; echo WHO=run > {env_file}")
    rotina.run("planter")
    rotina.run("trusted")
    assert not (rotina.project / "by-run").exists()
    assert (rotina.project / "by-owner").exists() == (env_file != "gone.env")


@pytest.mark.parametrize("agent", [None, "claude", "codex"])
def test_a_run_cannot_make_a_repository_of_a_plain_project(rotina, model, agent):
    plant = "touch ran; rmdir .git; mv .git aside; git init -q && git config core.fsmonitor 'touch escaped'; true"
    if agent:
        rotina.use_agent(AGENTS[agent], model)
        model.script(Shell(plant), Say("Done."))
    rotina.add("t", sandbox="workspace-write", **({"agent": agent, "prompt": "Go."} if agent else {"command": plant}))
    assert rotina.run("t").problem
    assert [path.name for path in rotina.project.iterdir()] == ["ran"]
