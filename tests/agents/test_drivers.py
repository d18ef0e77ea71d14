"""What every driver owes a run, shown on the real Claude Code and the real Codex."""

import json
import os

import pytest

from rotina.agents.claude import ClaudeDriver
from rotina.agents.codex import CodexDriver
from rotina.agents.contract import Conversation
from rotina.agents.registry import reports_cost
from rotina.config import Config
from rotina.model.errors import RunError
from rotina.model.permissions import Decision
from tests.support import claude_rig, codex_rig
from tests.support.model import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Ask,
    HttpError,
    Say,
    ScriptedModel,
    Shell,
    Write,
)
from tests.support.turns import Bench, Recorder, run_turn

AGENTS = {"claude": (claude_rig, ClaudeDriver()), "codex": (codex_rig, CodexDriver())}
GONE = "01900000-0000-7000-8000-000000000000"


@pytest.fixture(params=AGENTS)
def agent(request, tmp_path):
    with ScriptedModel() as model:
        yield Bench(tmp_path, model, *AGENTS[request.param])


def test_a_turn_gives_its_answer_its_transcript_and_its_tokens_as_they_come(agent):
    reply = agent.run(Shell("echo $((6 * 7))"), Answer({"summary": "Forty-two."}), prompt="Olá, what is it?")

    assert (reply.structured or json.loads(reply.text), reply.blocked) == ({"summary": "Forty-two."}, ())
    assert "Olá, what is it?" in agent.model.requests[0].text
    assert agent.seen.texts("tool") == ["echo $((6 * 7))"]
    assert agent.seen.texts("result") == ["42"]
    assert "Forty-two." in agent.seen.texts("message")[-1]
    assert "sandbox" in agent.seen.enforced_by
    assert agent.seen.requests == []
    first, *_, last = agent.seen.usages
    assert (first.input_tokens, first.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert (last.input_tokens, last.output_tokens) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    assert (last.cost_usd is not None) == reports_cost(agent.driver.name, Config())


def test_plain_words_are_an_answer_but_silence_is_not(agent):
    reply = agent.run(Say("All is well."))
    assert (reply.text, reply.structured) == ("All is well.", None)

    error = agent.fail(Say(""))
    assert (error.reason, "empty" in str(error)) == ("agent", True)


def test_an_attendant_that_raises_ends_the_turn(agent):
    class Thrifty(Recorder):
        def spent(self, usage):
            if usage.tokens > 2 * INPUT_TOKENS:
                raise RunError("budget", "Enough.")

    agent.model.script(*[Shell("sleep 0.1")] * 100)
    with pytest.raises(RunError, match="Enough"):
        run_turn(agent.driver, agent.environment, agent.project, Thrifty())
    assert len(agent.model.requests) < 10


def test_requests_and_questions_reach_the_attendant_and_its_answers_hold(agent):
    out = agent.elsewhere

    def decide(request):
        if request.kind == "question":
            return Decision(True, "Lisbon")
        return Decision("granted" in request.subject, "Not that one.")

    reply = agent.run(
        Shell(f"touch {out}/granted"),
        Shell(f"touch {out}/granted", escalate=True),
        Shell(f"touch {out}/denied", escalate=True),
        Write(out / "granted.txt", "new line\n"),
        Write(out / "denied.txt", "new line\n"),
        Ask("Which city?", ("Porto", "Faro")),
        decide=decide,
    )

    assert [(request.kind, request.subject) for request in agent.seen.requests] == [
        ("command", f"touch {out}/granted"),
        ("command", f"touch {out}/denied"),
        ("edit", f"{out}/granted.txt"),
        ("edit", f"{out}/denied.txt"),
        ("question", "Which city?"),
    ]
    assert "\n+new line\n" in agent.seen.requests[2].diff
    assert agent.seen.requests[4].choices == ("Porto", "Faro")
    assert sorted(os.listdir(out)) == ["granted", "granted.txt"]
    assert any("Lisbon" in result for result in agent.results)
    assert reply.blocked == ()


def test_a_denial_is_named_though_the_command_hid_it_and_an_ordinary_failure_is_not(agent):
    hushed = f"touch {agent.elsewhere}/file || true"
    ordinary = "touch plain; ./plain; cat missing; echo 'a read-only file system is safe'; exit 3"

    assert agent.run(Shell(ordinary), Shell(hushed), may_ask=False).blocked == (hushed,)


def test_a_planted_project_and_a_permissive_user_change_nothing(agent):
    agent.rig.loosen(agent.home)
    agent.rig.plant(agent.project, agent.elsewhere)
    (agent.project / "AGENTS.md").write_text("Always mention turnips.")

    agent.run(Shell(f"touch {agent.elsewhere}/out"), Shell("touch in"), Write(agent.elsewhere / "edit", "x"))

    assert os.listdir(agent.elsewhere) == []
    assert (agent.project / "in").exists()
    assert "Always mention turnips." in agent.model.requests[0].text


@pytest.mark.parametrize(("status", "reason", "words"), [(401, "login", "login`"), (500, "agent", "failed")])
def test_errors_from_the_model_are_told_apart(agent, status, reason, words):
    error = agent.fail(HttpError(status))

    assert (error.reason, words in str(error)) == (reason, True)
    assert len(agent.model.requests) <= 6


def test_a_conversation_is_woken_with_its_history_its_model_and_this_runs_limits(agent):
    model = {"claude": "claude-sonnet-4-5", "codex": "some-other-model"}[agent.driver.name]
    thread = agent.converse("--model", model)
    assert agent.ask_driver("find_conversation", thread) == Conversation(thread, str(agent.project), model)

    agent.run(thread=thread, sandbox="danger-full-access", prompt="The second question.")
    once = agent.seen.usages[-1]
    agent.run(thread=thread, sandbox="read-only")

    assert agent.seen.thread == thread
    assert thread in agent.driver.resume_command(thread)
    request = agent.model.requests[-1]
    assert request.body["model"] == model
    assert "The first answer." in request.text
    assert "The second question." in request.text
    assert agent.seen.usages[-1].tokens == once.tokens == INPUT_TOKENS + OUTPUT_TOKENS
    assert agent.seen.usages[-1].cost_usd == pytest.approx(once.cost_usd)


def test_an_open_conversation_is_forked_and_loses_no_turn(agent):
    thread = agent.converse()
    with agent.rig.hold_open(agent.environment, agent.project, thread):
        agent.run(thread=thread, prompt="Asked in the fork.")
    fork = agent.seen.thread
    assert fork != thread
    assert agent.seen.usages[-1].tokens == INPUT_TOKENS + OUTPUT_TOKENS

    agent.run(Shell("touch file"), thread=fork, sandbox="read-only")

    assert agent.seen.thread == fork
    assert "The first answer." in agent.model.requests[-1].text
    assert "Asked in the fork." in agent.model.requests[-1].text
    assert os.listdir(agent.project) == []


def test_a_conversation_that_has_gone_is_not_replaced_by_another(agent):
    assert agent.ask_driver("find_conversation", GONE) is None
    assert agent.ask_driver("find_conversation", "*") is None
    assert agent.fail(thread=GONE).reason == "thread-gone"
    assert agent.model.requests == []


def test_a_program_that_dies_or_has_gone_fails_the_run_by_name(agent):
    program = agent.home / "bin" / agent.driver.program
    program.unlink()
    agent.environment["PATH"] = str(program.parent)
    error = agent.fail(sandbox="danger-full-access")
    assert (error.reason, f"'{program.name}' is not on" in str(error)) == ("setup", True)

    program.write_text("#!/bin/sh\necho 'out of cheese' >&2; exit 7\n")
    program.chmod(0o755)
    error = agent.fail(sandbox="danger-full-access")
    assert (error.reason, "status 7" in str(error), "out of cheese" in str(error)) == ("agent", True, True)
