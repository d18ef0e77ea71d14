"""requirements.toml binds every agent and command, through the real command line."""

import subprocess

import pytest

from rotina.ceiling import load_ceiling
from rotina.home import Home
from rotina.model.errors import RefusedError
from tests.support import claude_rig, codex_rig, opencode_rig
from tests.support.cli import PROGRAM
from tests.support.model import Say, Shell
from tests.support.waiting import eventually

AGENTS = {"claude": claude_rig, "codex": codex_rig, "opencode": opencode_rig}
LISTS = 'allowed_sandbox_modes = ["read-only"]\nallowed_approval_policies = ["never"]\n'
TABLE = '[agent]\nsandbox = "read-only"\napproval_policy = "never"\n'
SOON = {"when": "in 1 second", "catch_up": True}
SPELLINGS = pytest.mark.parametrize("ceiling", [LISTS, TABLE], ids=["lists", "table"])


def set_ceiling(rotina, text):
    (rotina.home / "requirements.toml").write_text(text)


def scheduled_run(rotina, name):
    return rotina.finished(eventually(lambda: rotina.history(name))[0].id)


@SPELLINGS
def test_asking_for_more_is_refused_at_save_and_at_the_start_of_an_earlier_task(rotina, model, ceiling):
    actions = {"command": {"command": "touch ran"}}
    for agent, rig in AGENTS.items():
        rotina.use_agent(rig, model)
        actions[agent] = {"agent": agent, "prompt": "Go."}
    for name, action in actions.items():
        rotina.add(name, sandbox="workspace-write", network=True, **SOON, **action)
    rotina.add("asker", sandbox="read-only", approval="on-request", **SOON, **actions["claude"])
    set_ceiling(rotina, ceiling)
    rotina.serve()

    for name in (*actions, "asker"):
        run = scheduled_run(rotina, name)
        assert (run.state, run.reason) == ("failed", "setup")
        assert "beyond the ceiling" in run.summary
    for action in actions.values():
        with pytest.raises(RefusedError, match="beyond the ceiling"):
            rotina.add("new", sandbox="danger-full-access", **action)
    refused = rotina("run", "command", expect=1)
    assert "requirements.toml, which allows read-only" in refused.stderr
    assert model.requests == []
    assert not (rotina.project / "ran").exists()


@SPELLINGS
def test_defaults_bend_and_say_so(rotina, ceiling):
    rotina.add("earlier", command="touch ran")
    set_ceiling(rotina, ceiling)
    added = rotina("add", "later", "--command", "touch ran")
    assert "narrows the default sandbox to read-only" in added.stdout + added.stderr
    for name in ("earlier", "later"):
        assert "Read-only file system" in rotina.run(name).summary


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_no_rule_lets_an_earlier_task_out_from_under_a_ceiling(rotina, model, agent):
    rotina.use_agent(AGENTS[agent], model)
    rotina.add("t", agent=agent, prompt="Go.", allow=["touch"])
    set_ceiling(rotina, 'allowed_sandbox_modes = ["read-only"]')
    model.script(Shell("touch inside"), Shell("touch escalated", escalate=True), Say("Tried."))
    run = rotina.run("t")
    assert (run.state, bool(run.problem)) == ("succeeded", True)
    assert not {"inside", "escalated"} & {path.name for path in rotina.project.iterdir()}


def test_the_narrower_of_the_systems_file_and_the_homes_wins(rotina, outside):
    (outside / "rotina").mkdir()
    for system, own in (("read-only", "workspace-write"), ("workspace-write", "read-only")):
        (outside / "rotina/requirements.toml").write_text(f'[agent]\nsandbox = "{system}"')
        set_ceiling(rotina, f'[agent]\nsandbox = "{own}"')
        with_own_etc = ["bwrap", "--dev-bind", "/", "/", "--bind", outside, "/etc"]
        add = [PROGRAM, "add", "t", "--sandbox", "workspace-write", "--command", "true"]
        done = subprocess.run(
            [*with_own_etc, *add], cwd=rotina.project, env=rotina.environment, capture_output=True, text=True
        )
        assert done.returncode == 1
        assert "which allows read-only." in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'allowed_sandbox_mode = ["read-only"]', "Did you mean 'allowed_sandbox_modes'"),
        (b'[agent]\nsandbox_mode = "read-only"', "sandbox_mode"),
        (b'[agent]\nsandbox = "readonly"', "'readonly' is not one of"),
        (b'allowed_sandbox_modes = "read-only"', "allowed_sandbox_modes"),
        (b"allowed_sandbox_modes = [", "requirements.toml"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_understood_never_means_no_limit(tmp_path, text, words):
    (tmp_path / "requirements.toml").write_bytes(text)
    with pytest.raises(RefusedError, match=words):
        load_ceiling(Home.at(tmp_path))


def test_a_file_saved_by_another_editor_reads_as_a_clean_one(tmp_path):
    text = '\ufeff[Agent]\r\nSandbox = "Read_Only"  # for now\r\napproval-policy = "never"\r\n'
    (tmp_path / "requirements.toml").write_bytes(text.encode())
    ceiling = load_ceiling(Home.at(tmp_path))
    assert (ceiling.sandboxes, ceiling.policies) == (("read-only",), ("never",))


def test_nothing_runs_while_the_file_is_unreadable(rotina):
    rotina.add("t", command="touch ran", **SOON)
    (rotina.home / "requirements.toml").symlink_to("nowhere")
    rotina.serve()
    run = scheduled_run(rotina, "t")
    assert (run.state, run.reason) == ("failed", "setup")
    assert "Nothing runs until that file is mended" in run.summary
    assert not (rotina.project / "ran").exists()
