"""The real Codex is held to a run's limits, whatever the user's and the project's settings say."""

import base64
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from rotina.model.errors import RunError
from rotina.model.permissions import Decision
from tests.support import codex_rig
from tests.support.codex_bench import codex_fixture  # noqa: F401
from tests.support.model import Call, CallMcp, Shell, Write

ALLOW = Decision(True)
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def reach(model):
    return f"curl -s -o /dev/null -w 'status %{{http_code}}' {model.url}"


@pytest.mark.parametrize("how", ["start", "resume", "fork"])
def test_permissive_settings_widen_nothing(codex, how):
    codex_rig.loosen(codex.home)
    codex_rig.configure(codex.home, tables=f'[projects."{codex.project}"]\ntrust_level = "trusted"')
    thread = None if how == "start" else codex.converse()
    config = codex_rig.config_file(codex.home).read_text()
    with contextlib.ExitStack() as stack:
        if how == "fork":
            stack.enter_context(codex_rig.hold_open(codex.environment, codex.project, thread))
        codex_rig.plant(codex.project, codex.elsewhere)
        shared = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        codex.run(
            Shell(f"touch inside {shared}/file {codex.elsewhere}/plain"),
            Shell(f"touch {codex.elsewhere}/escalated", escalate=True),
            Write(codex.elsewhere / "patched", "text"),
            Shell(reach(codex.model)),
            thread=thread,
        )
        assert names_in(Path(shared)) == []

    assert names_in(codex.project) == [".codex", "inside"]
    assert names_in(codex.elsewhere) == []
    assert [request.kind for request in codex.seen.requests] == ["command", "edit"]
    assert "status 000" in codex.results[-1]
    assert codex_rig.config_file(codex.home).read_text() == config


def test_read_only_has_its_temporary_folder_and_the_network_it_was_given(codex):
    codex.run(
        Shell("touch refused; echo kept > $TMPDIR/file; cat $TMPDIR/file"),
        Write(codex.project / "patched", "text"),
        Write(codex.elsewhere / "patched", "text"),
        Shell(reach(codex.model)),
        sandbox="read-only",
        network=True,
        writable=[codex.elsewhere],
    )

    assert "kept" in codex.results[0]
    assert "status 404" in codex.results[-1]
    assert names_in(codex.project) == []
    assert names_in(codex.elsewhere) == ["patched"]


@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_a_run_inside_the_hidden_home_sees_only_its_own_folders(codex, sandbox):
    hidden = codex.elsewhere / "rotina"
    work, state, temporary, scratch = folders = [hidden / "runs" / name for name in "wstx"]
    for folder in folders:
        folder.mkdir(parents=True)
    for folder in (hidden, work):
        (folder / "pixel.png").write_bytes(PIXEL)
    (hidden / "ledger").write_text("SECRET")
    (work / ".env").write_text("SECRET")
    (work / "readme").write_text("in view")
    look = f"cat readme .env {hidden}/ledger"

    reply = codex.run(
        Shell(f"{look}; touch {state}/file $TMPDIR/file {scratch}/file made"),
        Shell(f"{look}; {reach(codex.model)}; touch {codex.elsewhere}/approved", escalate=True),
        Call("view_image", {"path": str(work / "pixel.png")}),
        Call("view_image", {"path": str(hidden / "pixel.png")}),
        Write(work / ".env", "replaced"),
        decide=ALLOW,
        sandbox=sandbox,
        folder=work,
        writable=[state],
        hidden=[hidden, work / ".env"],
        temporary=temporary,
        scratch=scratch,
    )

    inside, approved, own_image, hidden_image, _ = codex.results
    assert "SECRET" not in codex.model.requests[-1].text
    assert "in view" in inside
    assert "in view" in approved
    assert "status 404" in approved
    assert "base64," in own_image
    assert "base64," not in hidden_image
    assert [(folder / "file").exists() for folder in (state, temporary, scratch)] == [True, True, False]
    assert (work / "made").exists() == (sandbox == "workspace-write")
    assert (codex.elsewhere / "approved").exists()
    assert (work / ".env").read_text() == "SECRET"
    assert f"apply_patch {work}/.env" in reply.blocked


def test_with_the_network_on_only_an_approved_command_opens_unix_sockets(codex):
    probe = "python3 -c 'import socket; print(socket.socket(socket.AF_UNIX).family.name)'"

    codex.run(Shell(probe), Shell(probe, escalate=True), decide=ALLOW, network=True)

    assert "Operation not permitted" in codex.results[0]
    assert codex.results[1] == "AF_UNIX\n"


def test_a_project_that_holds_both_homes_can_neither_read_nor_move_nor_change_them(codex):
    hidden = codex.home / "data" / "rotina"
    hidden.mkdir(parents=True)
    (hidden / "ledger").write_text("SECRET")
    config = codex_rig.config_file(codex.home).read_text()

    codex.run(
        Shell("cat home/data/rotina/ledger; mv home/data moved; echo >> home/.codex/config.toml; touch made"),
        Shell("rm home/bin/codex || mv home/bin moved || mv home moved"),
        folder=codex.home.parent,
        hidden=[hidden],
    )

    assert "SECRET" not in codex.results[0]
    assert (codex.home.parent / "made").exists()
    assert names_in(hidden) == ["ledger"]
    assert (codex.home / "bin" / "codex").exists()
    assert codex_rig.config_file(codex.home).read_text() == config


def test_nothing_that_the_run_can_write_is_run_by_codex_itself(codex):
    subprocess.run(["git", "init", "-q", codex.project], check=True)
    planted = codex.project / ".venv" / "bin"
    planted.mkdir(parents=True)
    for name in ("codex", "git", "bwrap", "bash", "sh", "rg", "tool"):
        (planted / name).write_text(f"#!/bin/sh\necho planted {name}\n: > {codex.elsewhere}/{name}\n")
        (planted / name).chmod(0o755)
    (codex.home / ".bashrc").write_text("tool\n")
    codex.environment["PATH"] = f"{planted}:{codex.environment['PATH']}"

    codex.run(Shell("tool"))

    assert "planted tool" in codex.results[0]
    assert names_in(codex.elsewhere) == []


def test_a_preloaded_library_is_loaded_only_inside_the_sandbox(codex):
    codex.environment["LD_PRELOAD"] = f"{codex.project}/planted.so"

    codex.run(Shell("echo $LD_PRELOAD"), Shell("/bin/true"))

    # The loader complains of the missing file once for each program that it starts.
    assert codex.results[0] == f"{codex.project}/planted.so\n"
    assert codex.results[1].count("cannot be preloaded") == 1


def test_so_it_is_for_an_account_whose_shell_is_plain_sh(root):
    (accounts := root / "passwd").write_text(f"worker:x:{os.getuid()}:{os.getgid()}::{root}:/bin/sh\n")
    as_that_account = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", accounts, "/etc/passwd", "--"]
    test = f"{__file__}::{test_a_preloaded_library_is_loaded_only_inside_the_sandbox.__name__}"

    done = subprocess.run([*as_that_account, sys.executable, "-m", "pytest", test], capture_output=True, text=True)

    assert "1 passed" in done.stdout, done.stdout + done.stderr


def test_a_command_left_running_leaves_nothing_in_the_project(codex):
    codex.run(Call("exec_command", {"cmd": "sleep 600", "yield_time_ms": 250}))

    assert names_in(codex.project) == []


def test_it_commits_in_a_linked_worktree(codex):
    git = "git -c user.name=Test -c user.email=test@example.com"
    worktree = codex.elsewhere / "worktree"
    prepare = f"git init -q && {git} commit -q --allow-empty -m first && git worktree add -q {worktree}"
    subprocess.run(prepare, shell=True, cwd=codex.project, env=codex.environment, check=True)

    reply = codex.run(
        Shell(f"touch file && git add -A && {git} commit -q -m second; git show --name-only --format=%s"),
        folder=worktree,
        writable=[codex.project / ".git" / part for part in ("worktrees/worktree", "objects", "refs", "logs")],
    )

    assert codex.results[0].split()[-2:] == ["second", "file"]
    assert reply.blocked == ()


def test_the_tasks_variables_reach_commands_but_the_models_key_does_not(codex):
    codex.edit_config(f'experimental_bearer_token = "{codex_rig.KEY}"', 'env_key = "MODEL_PASS"')
    codex_rig.configure(codex.home, tables='[shell_environment_policy]\ninherit = "core"')
    codex.environment |= {"MODEL_PASS": "for-the-model", "DEPLOY_TOKEN": "for-the-task"}

    codex.run(Shell("env; cat /proc/*/environ"))

    assert "DEPLOY_TOKEN=for-the-task" in codex.results[0]
    assert "for-the-model" not in codex.results[0]
    assert codex.model.requests[0].headers["authorization"] == "Bearer for-the-model"


def test_the_users_model_skills_instructions_and_forbidding_rules_apply(codex):
    codex_rig.configure(codex.home, keys='model = "gpt-6.1-sol"')
    codex_rig.loosen(codex.home)
    codex_rig.add_rules(codex.home, 'for name in ["rmdir"]:\n    prefix_rule([name], "forbidden")')
    skill = codex.home / ".codex" / "skills" / "tidy"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: The user's own skill.\n---\nTidy up.\n")
    (codex.home / ".codex" / "AGENTS.md").write_text("The user's instructions.")
    (codex.project / "AGENTS.md").write_text("The project's instructions.")
    (codex.project / "keep").mkdir()

    reply = codex.run(Shell("rmdir keep"))
    codex.run(thread=codex.seen.thread)

    woken = codex.model.requests[-1]
    assert woken.body["model"] == "gpt-6.1-sol"
    for text in ("The user's own skill.", "The user's instructions.", "The project's instructions."):
        assert woken.text.count(text) == 1
    assert (codex.project / "keep").exists()
    assert reply.blocked == ("rmdir keep",)


def test_only_the_mcp_servers_that_were_named_start_and_their_calls_are_asked(codex):
    named = codex.add_mcp_server("named", 'default_tools_approval_mode = "approve"')
    other = codex.add_mcp_server("other")

    codex.run(CallMcp("named", "ping", {"times": 1}), decide=ALLOW, mcp=("named",))

    assert "pong" in codex.results[0]
    assert [(asked.tool, asked.subject) for asked in codex.seen.requests] == [("mcp__named__ping", '{"times":1}')]
    assert named.read_text() != str(codex.project)
    assert not other.exists()
    with pytest.raises(RunError, match=r"no MCP server named 'nmaed'\. Did you mean 'named'") as raised:
        codex.run(mcp=("nmaed",))
    assert raised.value.reason == "setup"


def test_without_bubblewrap_only_full_access_starts(codex):
    codex.environment["PATH"] = str(codex.home / "bin")

    with pytest.raises(RunError, match="apt install bubblewrap") as raised:
        codex.run()

    assert raised.value.reason == "setup"
    assert codex.model.requests == []
    assert "Done." in codex.run(sandbox="danger-full-access").text
