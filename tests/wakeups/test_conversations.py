import json
import shlex

import pytest

from rotina.model.errors import InvalidError, NotFoundError, RefusedError
from rotina.model.limits import MAX_CHAIN_DEPTH
from rotina.service import catalog, conversations, scheduler
from tests.support import claude_rig, codex_rig
from tests.support.agent_tasks import RIGS, both_agents
from tests.support.model import Say, Shell
from tests.support.waiting import eventually
from tests.support.wakeups import ended, verdict


def begin(rotina, model, agent, words, folder=None):
    model.script(Say("Noted."))
    return RIGS[agent].converse(rotina.environment, folder or rotina.project, words)


@both_agents
def test_only_the_named_conversation_is_woken_and_one_that_has_gone_pauses(rotina, model, agent, outside):
    rotina.use_agent(RIGS[agent], model)
    older = begin(rotina, model, agent, "Remember Aardvark.", outside)
    begin(rotina, model, agent, "Remember Bison.", outside)
    with pytest.raises(InvalidError, match="without end"):
        rotina.add("beat", prompt="Look.", thread=older, when="daily at 9")
    rotina.add("beat", prompt="Look.", thread=older, when="daily at 9", limit=5)
    model.script(verdict("nothing"))

    run = rotina.run("beat")

    assert (run.state, run.thread, run.folder) == ("succeeded", older, str(outside))
    assert "Aardvark" in model.requests[-1].text
    assert "Bison" not in model.requests[-1].text
    asked = len(model.requests)
    for path in list(rotina.user_home.rglob(f"*{older}.jsonl")):
        path.unlink()
    assert rotina.run("beat").reason == "thread-gone"
    assert catalog.show(rotina.context, "beat").state == "paused"
    assert any("conversation has gone" in item.text for item in rotina.inbox())
    assert len(model.requests) == asked
    with pytest.raises(NotFoundError, match="no conversation"):
        rotina.add("other", prompt="Look.", thread=older)


@both_agents
def test_a_heartbeat_and_a_follow_up_due_together_take_turns(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    thread = begin(rotina, model, agent, "Hello.")
    inside = {"CLAUDE_CODE_SESSION_ID" if agent == "claude" else "CODEX_THREAD_ID": thread, "ROTINA_AUTOSTART": "0"}
    rotina.add("beat", prompt="Beat.", thread=thread, when="every 1s", limit=1, grace="10m", parallel=True)
    follow_up = rotina.json("follow-up", "in 1 second", "Follow.", "--parallel", env=inside)
    eventually(
        lambda: catalog.show(rotina.context, follow_up["name"]).next_run.timestamp() * 1000 < rotina.context.now()
    )
    model.script(verdict("nothing", "First turn."), verdict("nothing", "Second turn."))

    scheduler.start(rotina.context)
    first, second = sorted(ended(rotina, None, 2), key=lambda run: run.started_at)

    assert first.finished_at <= second.started_at
    assert {(run.state, run.thread) for run in (first, second)} == {("succeeded", thread)}
    assert "First turn." in model.requests[-1].text
    assert "ran out" in rotina("wait", "beat").stdout
    assert "turn." in rotina("wait", follow_up["name"]).stdout


@both_agents
def test_a_conversation_held_open_is_forked_once_and_loses_no_turn(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    thread = begin(rotina, model, agent, "Remember Aardvark.")
    rotina.add("beat", prompt="Look.", thread=thread, sandbox="danger-full-access")
    model.script(verdict("nothing", "First turn."), verdict("nothing", "Second turn."))

    with RIGS[agent].hold_open(rotina.environment, rotina.project, thread) as before:
        first, second = rotina.run("beat"), rotina.run("beat")

    assert thread != first.thread == second.thread == catalog.show(rotina.context, "beat").thread
    assert "Aardvark" in model.requests[-1].text
    assert model.requests[-1].text.count("This is Rotina") == 2
    [notice] = rotina.inbox()
    assert "forked" in notice.text
    if agent == "codex":
        with codex_rig.hold_open(rotina.environment, rotina.project, first.thread) as after:
            assert (after["sandbox"], after["approvalPolicy"]) == (before["sandbox"], before["approvalPolicy"])


def test_runs_that_each_ask_for_another_follow_up_stop_at_the_depth_limit(rotina, model, outside):
    rotina.use_agent(codex_rig, model)
    rotina.add("poll", prompt="Poll.", sandbox="read-only", approval="never")
    wish = {"when": "in 1 second", "prompt": "Again.", "sandbox": "danger-full-access", "network": True}
    again = verdict("nothing", "Not yet.", follow_up=wish)
    model.script(again, Shell(f"touch mark {outside}/mark 2>&-"), *[again] * 20)
    rotina.start("poll")

    [report] = conversations.wait(rotina.context, "poll", 120, position=0)

    assert "depth limit" in report.text
    runs = rotina.history()
    assert len(runs) == MAX_CHAIN_DEPTH + 1
    assert len({run.thread for run in runs}) == 1
    assert {task.sandbox for task in catalog.every(rotina.context)} == {"read-only"}
    assert not (rotina.project / "mark").exists()
    assert not (outside / "mark").exists()


@pytest.mark.parametrize(
    ("options", "whens", "words"),
    [
        ({}, ["every 10m"], "happens once"),
        ({"when": "every 1h", "until": "in 2 hours"}, ["in 1 second", "in 3 hours"], "--until"),
        ({"run_budget": "2100 tokens"}, ["in 1 second", "in 1 second"], "budget"),
    ],
    ids=["repeats", "until", "budget"],
)
def test_a_verdict_gets_no_more_than_its_run_had(rotina, model, options, whens, words):
    rotina.use_agent(codex_rig, model)
    rotina.add("job", prompt="Work.", **options)
    model.script(*(verdict("nothing", follow_up={"when": when, "prompt": "Again."}) for when in whens))
    rotina.start("job")
    [report] = conversations.wait(rotina.context, "job", 120, position=0)
    assert "was not scheduled" in report.text
    assert words in report.text
    assert len(catalog.names(rotina.context)) == len(whens)


@both_agents
def test_reply_goes_on_with_a_runs_conversation_and_open_resumes_it(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    rotina.add("review", prompt="Review.", sandbox="read-only", approval="never")
    model.script(verdict("finding", "Zebra is outdated."))
    first = rotina.run("review")
    model.script(Shell("touch mark"), verdict("finding", "It may not be changed here."))

    second = rotina.json("reply", first.id, "Update it.", expect=None)

    assert (second["thread"], second["parent"]) == (first.thread, first.id)
    assert "Zebra is outdated." in model.requests[-1].text
    assert "Update it." in model.requests[-1].text
    assert not (rotina.project / "mark").exists()
    program = rotina.user_home / "bin" / agent
    command = [str(program), "--resume" if agent == "claude" else "resume", first.thread]
    assert shlex.split(rotina("open", first.id, "--print").stdout) == ["cd", str(rotina.project), "&&", *command]
    program.unlink()
    program.write_text('#!/bin/sh\necho "$PWD" "$@"\n')
    program.chmod(0o755)
    assert rotina("open", "review", cwd="/").stdout.split() == [str(rotina.project), *command[1:]]


def test_a_heartbeat_that_gives_up_stops_and_wait_exits_1(rotina, model):
    rotina.use_agent(claude_rig, model)
    model.script(verdict("nothing"), verdict("gave-up", "There is no log."))
    rotina.add("beat", prompt="Watch.", thread="new", when="every 1s", limit=100, no_project=True)
    assert json.loads(rotina("wait", "beat", "--json", expect=1).stdout)["text"] == "There is no log."
    assert catalog.show(rotina.context, "beat").state == "completed"
    [place] = {(run.thread, run.folder) for run in rotina.history() if run.started_at}
    assert all(place)


def test_what_has_no_conversation_or_no_report_says_so(rotina):
    rotina.add("quiet", command="true", when="daily at 9")
    run = rotina.run("quiet")
    for attempt in (conversations.resumption, lambda context, run_id: conversations.reply(context, str(run_id), "Hi")):
        with pytest.raises(RefusedError, match="no conversation"):
            attempt(rotina.context, run.id)
    assert "not reported yet" in rotina("wait", "quiet", "--timeout", "1s", expect=1).stderr
