"""Prompts from the command line to the inbox, on the real Claude Code and the real Codex."""

import json

import psutil
import pytest

from tests.support import claude_rig, codex_rig
from tests.support.model import INPUT_TOKENS, Answer, HttpError, Say, Shell
from tests.support.waiting import eventually, is_alive

RIGS = {"claude": claude_rig, "codex": codex_rig}


@pytest.fixture(params=RIGS)
def agent(request, rotina, model):
    rotina.use_agent(RIGS[request.param], model)
    return request.param


def verdict(kind, summary):
    return Answer({"verdict": kind, "summary": summary, "next_step": None, "follow_up": None, "handoff": None})


def test_a_scheduled_prompt_calls_a_tool_and_its_finding_reaches_the_inbox(rotina, model, agent):
    (rotina.project / "stock").write_text("3 bolts")
    model.script(Shell("cat stock"), verdict("finding", "Few bolts."))

    rotina("add", "stock", "--when", "in 1 second", "--agent", agent, "--prompt", "Count the bolts.")
    eventually(rotina.inbox)

    (item,) = rotina.json("inbox")
    assert (item["kind"], item["task"], "Few bolts." in item["text"]) == ("finding", "stock", True)
    (run,) = rotina.json("history")
    assert (run["state"], run["trigger"], run["problem"]) == ("succeeded", "schedule", False)
    assert "Count the bolts." in model.requests[0].text
    assert "3 bolts" in model.tool_results[0]
    assert "3 bolts" in rotina.log(run["id"])
    assert run["input_tokens"] == 2 * INPUT_TOKENS
    assert [path.name for path in rotina.project.iterdir()] == ["stock"]


def test_nothing_to_report_is_archived_unless_the_needed_command_was_denied(rotina, model, agent, outside):
    rotina.add("quiet", agent=agent, prompt="Look.", approval="never")
    model.script(verdict("nothing", ""))
    assert (rotina.run("quiet").state, rotina.inbox()) == ("succeeded", [])

    for name, escalate in (("tried", False), ("asked", True)):
        command = f"touch {outside}/{name}"
        model.script(Shell(command, escalate), verdict("nothing", ""))
        assert rotina.run("quiet").problem
        assert any(command in item.text for item in rotina.inbox())
    assert list(outside.iterdir()) == []


def test_an_empty_answer_a_server_error_and_a_refused_login_each_fail(rotina, model, agent):
    if agent == "claude":
        claude_rig.configure(rotina.user_home, env={"CLAUDE_CODE_MAX_RETRIES": 1})
    rotina.add("check", agent=agent, prompt="Look.")

    for step, reason, cause in (
        (Say(""), "agent", "empty"),
        (HttpError(500), "agent", "failed"),
        (HttpError(401), "login", "login`"),
    ):
        model.script(step)
        run = rotina.run("check")
        assert (run.state, run.reason) == ("failed", reason)
        assert any(item.run == run.id and cause in item.text for item in rotina.inbox())


def test_an_error_flag_fails_the_run_though_the_agent_exits_0(rotina):
    result = {"type": "result", "subtype": "success", "is_error": True, "result": "The model is overloaded."}
    program = rotina.user_home / "claude"
    program.write_text(f"#!/bin/sh\necho '{json.dumps(result)}'\n")
    program.chmod(0o755)
    rotina.environment["PATH"] = f"{rotina.user_home}:/usr/bin:/bin"
    rotina.add("check", agent="claude", prompt="Look.")

    run = rotina.run("check")

    assert (run.state, run.reason) == ("failed", "agent")
    assert "The model is overloaded." in rotina.inbox()[0].text


def test_stop_ends_the_agent_and_all_that_it_started(rotina, model, agent):
    rotina.add("slow", agent=agent, prompt="Wait.")
    model.script(Shell("setsid tail -f /dev/null & touch started; tail -f /dev/null"), Shell("tail -f /dev/null"))
    run = rotina.start("slow")
    eventually((rotina.project / "started").exists)
    keepers = psutil.Process(rotina.scheduler_pid).children()
    started = [process.pid for keeper in keepers for process in keeper.children(recursive=True)]
    assert len(started) > 3

    rotina("stop", "slow")

    assert rotina.finished(run.id).state == "stopped"
    assert [pid for pid in started if is_alive(pid)] == []
    assert [path.name for path in rotina.project.iterdir()] == ["started"]
