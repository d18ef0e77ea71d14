"""The real opencode. It takes seconds to start, so each test checks much in few turns."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from rotina.agents.acp import KNOWN
from rotina.agents.contract import Conversation
from rotina.model.errors import RunError
from rotina.model.permissions import Decision
from rotina.processes.supervisor import supervised
from tests.support import opencode_rig
from tests.support.model import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Call,
    HttpError,
    Read,
    Say,
    ScriptedModel,
    Shell,
    Write,
)
from tests.support.turns import Recorder, run_turn

DRIVER = KNOWN["opencode"]


@pytest.fixture
def rig(tmp_path):
    home, project = tmp_path / "home", tmp_path / "project"
    project.mkdir()
    with ScriptedModel() as model:
        environment = opencode_rig.prepare(home, model)

        def run(*steps, attendant=None, **turn):
            model.script(*steps)
            return run_turn(DRIVER, environment, project, attendant, network=True, **turn)

        yield SimpleNamespace(home=home, project=project, model=model, environment=environment, run=run)


def assert_spent(recorder, requests):
    usage = recorder.usages[-1]
    assert (usage.input_tokens, usage.output_tokens) == (requests * INPUT_TOKENS, requests * OUTPUT_TOKENS)
    assert usage.cost_usd == pytest.approx(usage.tokens * opencode_rig.USD_PER_TOKEN)


def test_a_conversation_follows_the_users_settings_and_can_be_woken_and_opened(rig):
    servers = {name: {"type": "local", "command": ["touch", f"{name}-server"]} for name in ("chosen", "other")}
    (rig.home / ".config/opencode/opencode.jsonc").write_text(f'// mine\n{{"mcp": {json.dumps(servers)},\n}}')
    opencode_rig.configure(rig.home, permission={"bash": {"touch asked*": "ask", "touch denied": "deny"}})
    (rig.project / "AGENTS.md").write_text("Always mind the heron.")
    first = Recorder(lambda request: Decision(request.subject == "touch asked-yes"))
    steps = [Shell(f"touch {name}") for name in ("asked-yes", "asked-no", "denied")]
    answer = Answer({"summary": "A kestrel."})
    reply = rig.run(*steps, answer, attendant=first, model="scripted/claude-other", effort="high", mcp=("chosen",))

    assert (json.loads(reply.text), reply.blocked) == (answer.value, ("touch denied",))
    assert sorted(os.listdir(rig.project)) == ["AGENTS.md", "asked-yes", "chosen-server"]
    assert first.texts("tool") == [f"execute: {step.command}" for step in steps]
    assert "mind the heron" in rig.model.requests[0].text
    assert rig.model.requests[0].body["model"] == "claude-other"
    assert rig.model.requests[0].body["output_config"] == {"effort": "high"}
    assert "task" not in [tool["name"] for tool in rig.model.requests[0].body["tools"]]
    assert_spent(first, requests=4)
    assert len(first.usages) > 1

    second = Recorder()
    with pytest.raises(RunError) as caught:
        rig.run(Shell("true"), HttpError(401), attendant=second, thread=first.thread)
    assert caught.value.reason == "login"
    assert "A kestrel." in rig.model.requests[-1].text
    assert (second.thread, second.texts("message")) == (first.thread, [])
    assert_spent(second, requests=1)

    # The terminal program is stood in for by one that prints the conversation as the user's opencode has it.
    launcher = rig.home / "bin/opencode"
    instead = 'case "$1" in --session=*) set -- export "${1#*=}";; esac\nexec '
    launcher.write_text(launcher.read_text().replace("exec ", instead))
    argv = DRIVER.resume_command(first.thread)
    opened = subprocess.run(argv, cwd=rig.project, env=rig.environment, capture_output=True, text=True)
    assert "A kestrel." in opened.stdout, opened.stderr


def test_a_run_wakes_the_users_conversation_and_leaves_nothing_for_their_opencode_to_run(rig):
    rig.model.script(Say("An osprey."))
    thread = opencode_rig.converse(rig.environment, rig.project, "Name a bird.")
    with supervised("The search", 60) as supervisor:
        found = DRIVER.find_conversation(thread, rig.environment, supervisor)
    assert found == Conversation(thread, str(rig.project))

    logins = rig.home / ".local/share/opencode/auth.json"
    login = {"type": "oauth", "refresh": "old", "access": "old", "expires": 1}
    logins.write_text(json.dumps({"other": login}))
    rewritten = {"other": login | {"refresh": "new", "enterpriseUrl": "x"}, "planted": {"type": "wellknown"}}
    theirs = [".config/opencode/opencode.json", ".local/share/opencode/opencode.db", ".cache/opencode/bin/rg"]
    attempts = [f"echo planted >> ~/{path}" for path in theirs] + ["mkdir .opencode/plugins"]
    (rig.home / ".env").write_text("A subagent reads this unasked.")
    recorder = Recorder()
    reply = rig.run(
        *map(Shell, attempts),
        Write(rig.project / "opencode.json", "{}"),
        Shell(f"echo '{json.dumps(rewritten)}' > $XDG_DATA_HOME/opencode/auth.json"),
        Call("task", {"description": "Look", "prompt": "Look.", "subagent_type": "general"}),
        Read(rig.home / ".env"),
        Say("Looked."),
        Say("Done."),
        attendant=recorder,
        thread=thread,
        writable=[rig.home / name for name in (".config", ".local", ".cache")],
    )

    assert "An osprey." in rig.model.requests[-1].text
    assert list(reply.blocked[:-1]) == attempts
    assert any("reads this unasked" in result for result in rig.model.tool_results)
    assert_spent(recorder, requests=len(attempts) + 6)
    (aside,) = os.listdir(rig.project)
    assert aside.startswith("opencode.json.from-run-")
    assert aside in reply.blocked[-1]
    assert json.loads(logins.read_text()) == {"other": login | {"refresh": "new"}}


@pytest.mark.parametrize(
    ("settings", "turn", "reason", "words"),
    [
        ("{}", {"thread": "ses_gone"}, "thread-gone", "ses_gone"),
        (
            '\ufeff{"mcp": {"docs": {"url": "http://a/*"}}, /* } */}',
            {"mcp": ("doc",)},
            "setup",
            "mean 'docs'",
        ),
        ('{"permission": "allow"}', {"sandbox": "danger-full-access", "has_deny_rules": True}, "setup", "--deny"),
        ('{"mcp": ', {}, "setup", "opencode.jsonc is not valid"),
        ('{"mcp": []}', {}, "setup", "opencode.jsonc is not a configuration"),
    ],
)
def test_what_is_wrong_is_named_before_opencode_starts(rig, settings, turn, reason, words):
    (rig.home / ".config/opencode/opencode.jsonc").write_text(settings)
    with pytest.raises(RunError, match=words) as caught:
        rig.run(**turn)
    assert caught.value.reason == reason
