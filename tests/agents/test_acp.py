"""The protocol's corners, with a bare agent. test_opencode.py has the real one."""

import json
import sys

import pytest

from rotina.agents.acp import KNOWN, AcpDriver
from rotina.agents.contract import Conversation
from rotina.model.errors import RefusedError, RunError
from rotina.model.permissions import Decision, Permissions, Request
from rotina.model.transcript import Usage
from rotina.processes.supervisor import supervised
from tests.support import acp_agent
from tests.support.turns import Recorder, run_turn

END = {"result": {"stopReason": "end_turn"}}
OFFERS = {"loadSession": True, "sessionCapabilities": {"list": {}}}
CAN_LOAD = {"initialize": [{"result": {"protocolVersion": 1, "agentCapabilities": OFFERS}}]}


def update(name, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": name, **fields}}}


def say(text, kind="agent_message_chunk"):
    return update(kind, content={"type": "text", "text": text})


def cost(amount):
    return update("usage_update", cost={"amount": amount, "currency": "USD"})


def ask(kind, **call):
    options = [{"optionId": each, "kind": each} for each in ("allow_always", "allow_once", "reject_once")]
    params = {"toolCall": {"toolCallId": json.dumps(call), "kind": kind, **call}, "options": options}
    return {"id": "r", "method": "session/request_permission", "params": params}


def fault(code, message):
    return {"error": {"code": code, "message": message}}


class Bare:
    def __init__(self, root):
        self.home, self.project = root / "home", root / "project"
        self.project.mkdir()
        self.environment = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        self.recorder = Recorder()

    def driver(self, script):
        return AcpDriver("bare", [sys.executable, "-S", acp_agent.__file__, json.dumps(script)], ["~/.bare"])

    def run(self, *steps, script=None, **turn):
        driver = self.driver({"session/prompt": steps, **(script or {})})
        return run_turn(driver, self.environment, self.project, self.recorder, **{"network": True} | turn)

    def failure(self, *steps, **turn):
        with pytest.raises(RunError) as caught:
            self.run(*steps, **turn)
        return caught.value

    def heard(self):
        return [json.loads(line) for line in (self.home / ".bare/heard").read_text().splitlines()]


@pytest.fixture
def bare(tmp_path):
    return Bare(tmp_path)


@pytest.mark.parametrize("name", list(KNOWN))
@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_a_sandbox_without_network_is_refused_by_name(name, sandbox):
    with pytest.raises(RefusedError, match=f"{name} cannot be held to --sandbox {sandbox} .* Add --network"):
        KNOWN[name].check(Permissions(sandbox=sandbox, approval="never"))
    KNOWN[name].check(Permissions(sandbox=sandbox, approval="never", network=True))


def test_what_cannot_be_honoured_is_refused(bare):
    assert "--network" in str(bare.failure(network=False))
    assert "--mcp" in str(bare.failure(mcp=("docs",)))
    assert "--effort" in str(bare.failure(effort="high"))
    assert "refused --model big" in str(bare.failure(model="big"))
    assert "cannot continue" in str(bare.failure(thread="s0"))
    assert "version 2" in str(bare.failure(script={"initialize": [{"result": {"protocolVersion": 2}}]}))


def test_a_turn_is_confined_and_its_last_message_is_the_answer(bare):
    tokens = {
        "inputTokens": 10,
        "cachedReadTokens": 5,
        "outputTokens": 2,
        "thoughtTokens": 1,
        "totalTokens": 18,
    }
    output = [{"type": "content", "content": {"type": "text", "text": "touch: ../out: Read-only file system"}}]
    reply = bare.run(
        say("Hm.", "agent_thought_chunk"),
        say("Looking."),
        update("tool_call", toolCallId="t", kind="execute", rawInput={"command": "touch in ../out"}),
        {"sh": "touch in ../out"},
        {"id": "w", "method": "fs/write_text_file", "params": {"path": str(bare.home / "x"), "content": ""}},
        update("tool_call_update", toolCallId="t", status="completed", content=output),
        update("something_new"),
        say('{"summary":'),
        say(' "done"}'),
        cost(0.25),
        {"result": {"stopReason": "end_turn", "usage": tokens}},
    )
    assert (reply.text, reply.blocked) == ('{"summary": "done"}', ("touch in ../out",))
    assert [entry.kind for entry in bare.recorder.entries] == [
        "thinking",
        "message",
        "tool",
        "result",
        "message",
    ]
    assert (bare.recorder.thread, bare.recorder.enforced_by) == ("s1", "bubblewrap")
    assert bare.recorder.usages[-1] == Usage(15, 3, 0.25)
    assert (bare.project / "in").exists()
    assert not (bare.project / "../out").exists()
    assert not (bare.home / "x").exists()
    assert '"required":["summary"]' in bare.heard()[2]["params"]["prompt"][0]["text"]


def test_the_sandbox_answers_for_files_and_the_attendant_for_the_rest(bare):
    bare.recorder.decide = lambda request: Decision(request.kind == "command")
    reply = bare.run(
        ask("edit", locations=[{"path": str(bare.project / "a")}]),
        ask("edit", content=[{"type": "diff", "path": str(bare.home / "b"), "newText": ""}]),
        ask("read", locations=[{"path": str(bare.project / ".env")}]),
        ask("execute", title="Tests", rawInput={"command": "npm test"}),
        ask("execute", title="npm test"),
        say("Done."),
        END,
        hidden=[bare.project / ".env"],
    )
    answers = [message["result"]["outcome"]["optionId"] for message in bare.heard() if "result" in message]
    assert answers == ["allow_once", "reject_once", "reject_once", "allow_once", "reject_once"]
    assert reply.blocked == (str(bare.home / "b"), str(bare.project / ".env"))
    assert bare.recorder.requests == [
        Request(kind="command", tool="execute", subject="npm test"),
        Request(kind="tool", tool="execute", subject="npm test"),
    ]


def test_a_denial_that_ends_the_turn_is_no_success(bare):
    error = bare.failure(say("I will push."), ask("execute", rawInput={"command": "git push"}), END)
    assert (error.reason, str(error)) == ("agent", "bare ended its turn when this was denied: git push")


@pytest.mark.parametrize(
    ("ending", "reason", "words"),
    [
        (fault(-32000, "Sign in"), "login", "Sign in"),
        (fault(400, "API key not valid."), "login", "not valid"),
        (fault(429, "Slow down"), "usage-limit", "Slow down"),
        (fault(-32603, "Overloaded"), "agent", "Overloaded"),
        ({"result": {"stopReason": "max_tokens"}}, "agent", "max_tokens"),
        ({"result": {}}, "agent", "cannot read"),
        ({"sh": "echo crashed; kill $PPID"}, "agent", "crashed"),
    ],
)
def test_failures_are_told_apart_and_keep_what_was_said(bare, ending, reason, words):
    error = bare.failure(say("Half"), ending)
    assert error.reason == reason
    assert words in str(error)
    assert bare.recorder.texts("message") == ["Half"]


@pytest.mark.parametrize(("replayed", "spent"), [([cost(1.0)], [Usage(cost_usd=0.5)]), ([], [])])
def test_a_woken_conversation_counts_neither_its_history_nor_its_earlier_cost(bare, replayed, spent):
    script = CAN_LOAD | {"session/load": [say("Old."), *replayed, {"result": None}]}
    reply = bare.run(say("New."), cost(1.5), END, script=script, thread="s0")
    assert (reply.text, bare.recorder.texts("message"), bare.recorder.thread) == ("New.", ["New."], "s0")
    assert bare.recorder.usages == spent


def test_a_conversation_is_found_or_reported_gone(bare):
    listed = {"session/list": [{"result": {"sessions": [{"sessionId": "s0", "cwd": "/app"}]}}]}
    driver = bare.driver(CAN_LOAD | listed)
    with supervised("The search", 60) as supervisor:
        assert driver.find_conversation("s0", bare.environment, supervisor) == Conversation("s0", "/app")
        assert driver.find_conversation("s9", bare.environment, supervisor) is None
    script = CAN_LOAD | {"session/load": [fault(-32002, "No")]}
    assert bare.failure(script=script, thread="s9").reason == "thread-gone"
