import os
import shutil
import signal

import pytest
from msgspec.structs import replace

from rotina.ledger import holds
from rotina.model.instants import DAY, HOUR
from rotina.service import installation, oversight, tasks
from rotina.service.watchdog import watch
from tests.support import claude_rig, codex_rig
from tests.support.model import Say
from tests.support.repositories import make_repository


def found(context, check, name=None):
    """The one result of that check: the task's if a task is named, else the machine's."""
    results = [each for each in oversight.doctor(context, name) if each.check == check]
    [result] = [each for each in results if each.task == name] or results
    return result


def assert_fix(check, status, words):
    assert check.status == status, check
    assert words in check.fix, check


def test_a_scheduler_that_is_absent_alive_and_stuck(rotina):
    assert "0 problems" in rotina("doctor").stdout
    rotina.add("t", command="true", when="daily at 9")
    assert "Fix: `rotina service start`." in rotina("doctor", "t", expect=1).stdout
    process = rotina.serve()
    assert found(rotina.context, "scheduler").status == "ok"
    process.send_signal(signal.SIGSTOP)
    later = replace(rotina.context, now=lambda: rotina.context.now() + HOUR)
    assert_fix(found(later, "scheduler"), "problem", "scheduler.log")


def test_a_machine_that_slept_and_a_watchdog_that_never_looked(world):
    world.add("t", when="hourly")
    assert found(world.context, "awake").status == "ok"
    assert_fix(found(world.context, "watchdog"), "warning", "rotina service install")
    world.sleep("150m")
    watch(world.context)
    check = found(world.context, "awake", "t")
    assert_fix(check, "warning", "rotina edit t --catch-up")
    assert "2 occurrences" in check.text
    assert found(world.context, "watchdog").status == "ok"


def test_a_watchdog_that_was_just_installed_has_time_for_its_first_look(rotina):
    context = replace(rotina.context, environment={**rotina.context.environment, "HOME": str(rotina.project)})
    installation.install(context, manager_name="systemd", start=False)
    assert found(context, "watchdog").status == "ok"
    assert_fix(found(replace(context, now=lambda: context.now() + HOUR), "watchdog"), "warning", "watchdog.log")


def test_a_project_an_env_file_a_variable_and_an_exchange_that_have_gone(rotina, outside):
    (rotina.project / ".env").write_text("A=1")
    rotina.add("project", command="touch ran", project=str(outside))
    rotina.add("file", command="touch ran", env_file=".env")
    rotina.add("variable", command="touch ran", pass_env="SSH_AUTH_SOCK")
    rotina.add("consumer", command="touch ran", consume="Ana", exchange="gone", no_project=True)
    assert found(rotina.context, "project", "project").status == "ok"
    outside.rmdir()
    (rotina.project / ".env").write_text("not a variable")
    assert_fix(found(rotina.context, "project", "project"), "problem", "rotina edit project --project DIR")
    assert_fix(found(rotina.context, "environment", "file"), "problem", "Mend that line")
    assert_fix(found(rotina.context, "environment", "variable"), "problem", "--env-file")
    assert "not found" in found(rotina.context, "exchange", "consumer").text
    assert not (rotina.project / "ran").exists()
    assert not list(rotina.home.glob("runs/*"))


def test_worktrees_that_pile_up_go_missing_or_cannot_be_made(rotina):
    make_repository(rotina.project)
    rotina.add("t", command="echo x > new", workspace="worktree")
    run = rotina.run("t")
    assert found(rotina.context, "worktree", "t").status == found(rotina.context, "worktrees").status == "ok"
    later = replace(rotina.context, now=lambda: rotina.context.now() + 15 * DAY)
    assert_fix(found(later, "worktrees"), "warning", "rotina worktrees")
    shutil.rmtree(run.folder)
    assert_fix(found(rotina.context, "worktrees", "t"), "warning", f"rotina discard {run.id}")
    shutil.rmtree(rotina.project / ".git")
    assert_fix(found(rotina.context, "worktree", "t"), "problem", "git init")


def test_the_sandbox_is_tried_and_says_what_it_blocked(rotina, outside):
    rotina.add("closed", command=f"touch {outside}/x; true", sandbox="read-only")
    rotina.add("open", command="true", sandbox="workspace-write", network=True)
    assert found(rotina.context, "sandbox", "closed").text == (
        "bubblewrap blocked writing in its folder, writing elsewhere, reading Rotina's state, the network."
    )
    assert found(rotina.context, "sandbox", "open").text == (
        "bubblewrap blocked writing elsewhere, reading Rotina's state; it allowed writing in its folder, the network."
    )
    assert os.listdir(rotina.project) == []
    rotina.run("closed")
    assert_fix(found(rotina.context, "blocked", "closed"), "warning", "--writable DIR")

    rotina.environment["PATH"] = str(outside)
    rotina.add("bare", command="true", sandbox="read-only")
    assert_fix(found(rotina.context, "sandbox", "bare"), "problem", "apt install bubblewrap")


def test_claude_installed_logged_in_held_and_with_its_conversation(rotina, model):
    rotina.use_agent(claude_rig, model)
    model.script(Say("Hello."))
    thread = claude_rig.converse(rotina.environment, rotina.project, "Hello.")
    rotina.add("t", agent="claude", prompt="Report.", thread=thread)
    asked = len(model.requests)
    checks = {each.check: each.status for each in oversight.doctor(rotina.context, "t")}
    assert (checks["agent"], checks["conversation"], checks["sandbox"]) == ("ok", "ok", "ok")

    shutil.rmtree(rotina.user_home / ".claude/projects")
    assert_fix(found(rotina.context, "conversation", "t"), "problem", "rotina edit t --thread ID")
    with rotina.context.write() as now:
        holds.place(rotina.context.db, "claude", "login", now, now + HOUR)
    assert_fix(found(rotina.context, "agent", "t"), "problem", "Log in to claude again")
    claude_rig.configure(rotina.user_home, env={"ANTHROPIC_API_KEY": None})
    assert_fix(found(rotina.context, "agent", "t"), "problem", "claude auth login")
    (rotina.user_home / "bin/claude").unlink()
    assert_fix(found(rotina.context, "agent", "t"), "problem", "--refresh-env")
    assert len(model.requests) == asked


def test_codex_is_asked_for_its_login_with_the_tasks_own_environment(rotina, model):
    rotina.use_agent(codex_rig, model)
    config = codex_rig.config_file(rotina.user_home)
    config.write_text(config.read_text().replace("base_url", 'env_key = "DUMMY_API_KEY"\nbase_url'))
    rotina.environment["DUMMY_API_KEY"] = codex_rig.KEY
    rotina.add("without", agent="codex", prompt="Report.")
    rotina.add("with", agent="codex", prompt="Report.", env=f"DUMMY_API_KEY={codex_rig.KEY}")
    checks = {each.task: each for each in oversight.doctor(rotina.context) if each.check == "agent"}
    assert checks["with"].status == "ok"
    assert_fix(checks["without"], "problem", "--env-file")
    assert not model.requests


@pytest.mark.parametrize(
    ("check", "options", "mended", "fix"),
    [
        (
            "context",
            {"prompt": "Report.", "thread": "new", "when": "daily at 9", "limit": 90},
            {"when": "hourly"},
            "--unset thread",
        ),
        ("context", {"prompt": "Go on as we discussed."}, {"thread": "new"}, "--thread ID"),
        ("stop", {"prompt": "Watch the deploy.", "thread": "new"}, {"prompt": "Olhe até terminar."}, "Stop when"),
        ("stop", {"prompt": "Report.", "when": "every 5m", "forever": True}, {"limit": 5}, "--limit N"),
        ("stop", {"command": "true", "timeout": "none"}, {"timeout": "1h"}, "--timeout"),
        ("report", {"prompt": "Run the tests."}, {"prompt": "Run the tests. Name each failure."}, "stay silent"),
    ],
)
def test_what_a_task_should_say(rotina, outside, check, options, mended, fix):
    rotina.environment["PATH"] = str(outside)  # no agent is needed for this, so none is found
    rotina.add("t", **options, **({"agent": "claude"} if "prompt" in options else {}))
    assert_fix(found(rotina.context, check, "t"), "warning", fix)
    tasks.edit(rotina.context, "t", mended)
    assert found(rotina.context, check, "t").status == "ok"


def test_settings_addresses_a_ceiling_and_a_damaged_task(rotina):
    rotina.add("t", command="true", sandbox="danger-full-access")
    assert_fix(found(rotina.context, "notifications"), "warning", "rotina notify test")
    (rotina.home / "config.toml").write_text('notify = "nosuch://secret"')
    assert_fix(found(rotina.context, "notifications"), "problem", "Apprise's documentation")
    (rotina.home / "config.toml").write_text("notfy = []")
    assert "Did you mean 'notify'" in found(rotina.context, "settings").text
    (rotina.home / "requirements.toml").write_text('allowed_sandbox_modes = ["read-only"]')
    assert_fix(found(rotina.context, "permissions", "t"), "problem", "Narrow the task")
    with rotina.context.write():
        rotina.context.db.execute("UPDATE definitions SET body = '{'")
    assert_fix(found(rotina.context, "definition", "t"), "problem", "add it again")
