"""The two jobs, from a conversation that the agent's own command line began, with the agent as the MCP client."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

from rotina.ledger import tasks
from rotina.service import catalog, registration
from tests.support import claude_rig, codex_rig
from tests.support.agent_tasks import RIGS, both_agents
from tests.support.cli import PROGRAM
from tests.support.model import CallMcp, Say, Shell
from tests.support.waiting import eventually
from tests.support.wakeups import ended, verdict

LEAVE = {"claude": ["--allowedTools=mcp__rotina"], "codex": []}


def use(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    if agent == "codex":  # on a loaded machine the server may be slow to start
        codex_rig.configure(rotina.user_home, "mcp_optional_startup_grace_ms = 60000")


def converse(rotina, agent, prompt):
    """The agent is not told where Rotina's home is: its registration must carry that."""
    environment = {name: value for name, value in rotina.environment.items() if name != "ROTINA_HOME"}
    return RIGS[agent].converse(environment, rotina.project, prompt, *LEAVE[agent])


def saved_conversation(rotina, thread):
    [path] = rotina.user_home.rglob(f"*{thread}.jsonl")
    return path.read_text()


@both_agents
def test_a_follow_up_is_heard_in_the_conversation_that_is_still_open(rotina, model, agent):
    use(rotina, model, agent)
    if agent == "codex":  # it does not pass this on to a server by itself
        rotina.environment["CODEX_HOME"] = str((rotina.user_home / ".codex").rename(rotina.user_home / "moved"))
    rotina("mcp", "install")
    woken = iter([Shell("echo 41 passed | tee results.txt"), verdict("finding", "All 41 tests pass now.")])
    own = iter(
        [
            CallMcp("rotina", "follow_up", {"when": "in 2 seconds", "prompt": "Run the tests again."}),
            CallMcp("rotina", "wait", {"name": "follow-up-1"}),
            Say("They pass."),
        ]
    )
    model.script(*[lambda request: next(woken if "This is Rotina" in request.text else own)] * 5)

    thread = converse(rotina, agent, "The parser is called Quixote. In two seconds run the tests again and tell me.")

    [run] = ended(rotina, "follow-up-1", 1)
    assert (run.state, run.trigger, run.folder) == ("succeeded", "schedule", str(rotina.project))
    assert (rotina.project / "results.txt").read_text() == "41 passed\n"
    wake_up = next(request for request in model.requests if "This is Rotina" in request.text)
    assert "Quixote" in wake_up.text
    heard = model.requests[-1].text
    assert "This is Rotina" not in heard
    assert "All 41 tests pass now." in heard
    assert run.thread != thread
    assert any(f"goes on in {run.thread}" in item.text for item in rotina.inbox())
    assert "They pass." in saved_conversation(rotina, thread)
    assert "All 41 tests pass now." in saved_conversation(rotina, run.thread)
    task = tasks.named(rotina.context.db, "follow-up-1")
    assert task.state == "completed"
    for name in ("PATH", "CODEX_HOME"):
        assert task.definition.environment.get(name) == rotina.environment.get(name)


@both_agents
def test_a_watch_is_silent_until_the_deploy_ends_and_then_stops(rotina, model, agent):
    use(rotina, model, agent)
    rotina("mcp", "install", "--agent", agent)
    log = rotina.project / "deploy.log"
    log.write_text("building\n")
    watch = {"name": "deploy", "thread": "current", "when": "every 1s", "until": "in 30 minutes"}
    watch |= {"if": "test -e closed", "if_changed": "cat deploy.log", "prompt": "Speak only on error or success."}
    model.script(CallMcp("rotina", "schedule", watch), Say("Watching."))
    thread = converse(rotina, agent, "Release Quixote is going out. Watch the deploy log.")
    permissions = codex_permissions(rotina, thread) if agent == "codex" else None

    model.script(verdict("nothing"))
    (rotina.project / "closed").touch()
    first = eventually(lambda: [run for run in rotina.history("deploy") if run.state == "succeeded"])[0]
    asked = len(model.requests)
    eventually(lambda: any(run.id > first.id and run.reason == "gate" for run in rotina.history("deploy")))
    assert len(model.requests) == asked
    assert rotina.inbox() == []

    model.script(verdict("finished", "Deployed."))
    with log.open("a") as file:
        file.write("deployed successfully\n")
    report = rotina.json("wait", "deploy")

    assert (report["kind"], report["text"]) == ("finding", "Deployed.")
    assert catalog.show(rotina.context, "deploy").state == "completed"
    assert len(model.requests) == asked + 1
    assert "Quixote" in model.requests[-1].text
    assert "deployed successfully" in model.requests[-1].text
    assert {run.thread for run in rotina.history("deploy") if run.state == "succeeded"} == {thread}
    assert len(rotina.inbox()) == 1
    if agent == "codex":
        assert codex_permissions(rotina, thread) == permissions
        assert permissions[0]["type"] == "readOnly"
    else:
        model.script(Shell("touch unasked"), Say("It was refused."))
        claude_rig.converse(rotina.environment, rotina.project, "Go on.", f"--resume={thread}")
        assert "Deployed." in model.requests[-1].text
        assert not (rotina.project / "unasked").exists()


def codex_permissions(rotina, thread):
    with codex_rig.hold_open(rotina.environment, rotina.project, thread) as found:
        return found["sandbox"], found["approvalPolicy"]


def test_after_claudes_clear_the_new_conversation_is_the_current_one(rotina, model):
    rotina.use_agent(claude_rig, model)
    rotina("mcp", "install")
    model.script(Say("Hello."), CallMcp("rotina", "follow_up", {"when": "in 1 hour", "prompt": "Look."}), Say("Set."))
    argv = ["claude", "-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose", *LEAVE["claude"]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    threads = []
    with subprocess.Popen(argv, cwd=rotina.project, env=rotina.environment, **pipes) as claude:
        for text in ("Hello.", "/clear", "Look in an hour."):
            message = {"type": "user", "message": {"role": "user", "content": text}}
            print(json.dumps(message), file=claude.stdin, flush=True)
            threads.append(next(m for m in map(json.loads, claude.stdout) if m["type"] == "result")["session_id"])

    assert catalog.show(rotina.context, "follow-up-1").thread == threads[2] != threads[0]


def test_installing_twice_is_the_same_as_once_and_keeps_the_persons_settings(rotina, model):
    assert "Neither claude nor codex" in rotina("mcp", "install", expect=1).stderr
    assert "--print" in rotina("mcp", "install", "--agent", "gemini", expect=2).stderr
    entry = json.loads(rotina("mcp", "install", "--print").stdout)["mcpServers"]["rotina"]
    assert entry["env"] == {"ROTINA_HOME": str(rotina.home)}
    for rig in RIGS.values():
        rotina.use_agent(rig, model)
    codex_rig.configure(rotina.user_home, "# mine", '[mcp_servers.rotina]\ncommand = "old"\ndisabled_tools = ["run"]')
    claude_rig.add_mcp_server(rotina.user_home, "other", ["true"])

    def settings():
        claude = json.loads((rotina.user_home / ".claude.json").read_text())["mcpServers"]
        return claude, codex_rig.config_file(rotina.user_home).read_text()

    assert [(each["agent"], each["problem"]) for each in rotina.json("mcp", "install")] == [(a, None) for a in RIGS]
    claude, codex = settings()
    rotina("mcp", "install")

    assert settings() == (claude, codex)
    assert set(claude) == {"other", "rotina"}
    assert "# mine" in codex
    assert tomllib.loads(codex)["mcp_optional_startup_grace_ms"] == 5000
    server = tomllib.loads(codex)["mcp_servers"]["rotina"]
    assert (server["command"], server["disabled_tools"]) == (entry["command"], ["run"])
    assert Path(server["command"]).is_absolute()


@both_agents
def test_a_run_that_is_given_the_server_still_cannot_schedule(rotina, model, agent):
    use(rotina, model, agent)
    entry = registration.server_entry(rotina.context)
    if agent == "claude":
        rotina("mcp", "install")
    else:  # as by hand, so that none of the run's variables reach the server
        table = f"command = '{entry['command']}'\nargs = {entry['args']}\nenv.ROTINA_HOME = '{rotina.home}'"
        codex_rig.configure(rotina.user_home, tables=f"[mcp_servers.rotina]\n{table}")
    rotina.add("job", prompt="Work.", mcp="rotina", allow="mcp__rotina__schedule", sandbox="danger-full-access")
    model.script(
        CallMcp("rotina", "schedule", {"name": "more", "when": "every 1m", "command": "true"}),
        Shell(f"{PROGRAM} add more --when 'every 1m' --command true"),
        verdict("nothing"),
    )

    run = rotina.run("job")

    assert len(model.tool_results) >= 2
    for result in model.tool_results[:2]:
        assert re.search(f"inside run {run.id}, which cannot schedule", result), result
    assert catalog.names(rotina.context) == ["job"]
