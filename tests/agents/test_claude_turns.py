"""The real Claude Code's logins, instructions, spending and failures."""

import json
import socket
import sys

import pytest

from rotina.model.permissions import Decision
from tests.support import claude_rig
from tests.support.claude_rig import claude_fixture  # noqa: F401
from tests.support.model import INPUT_TOKENS, Call, CallMcp, Read, Say, Shell, UsageLimit
from tests.support.turns import PING_SERVER


def test_instruction_files_skills_and_the_model_are_the_users_and_the_projects(claude):
    files = {
        claude.home / ".claude/CLAUDE.md": "\ufeffword-of-user\r\nSee @~/more.md\r\n",
        claude.home / "more.md": "word-imported",
        claude.home / ".claude/rules/style.md": "word-of-rule",
        claude.project.parent / "CLAUDE.md": "word-of-parent",
        claude.project / "CLAUDE.md": "word-of-project @CLAUDE.md @../elsewhere/private.md",
        claude.project / "CLAUDE.local.md": "word-kept-local",
        claude.project / ".claude/skills/tidy/SKILL.md": "---\ndescription: word-of-skill\n---\nTidy.",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (claude.elsewhere / "private.md").write_text("classified")
    claude_rig.configure(claude.home, model="claude-sonnet-4-5")

    claude.run()
    request = claude.model.requests[-1]
    words = ("of-user", "imported", "of-rule", "of-parent", "of-project", "kept-local", "of-skill")
    assert [word for word in words if f"word-{word}" not in request.text] == []
    assert "classified" not in request.text
    assert request.body["model"] == "claude-sonnet-4-5"

    thread = claude.seen.thread
    claude_rig.configure(claude.home, model="haiku", env={"ANTHROPIC_MODEL": "haiku"})
    (claude.project / "CLAUDE.md").write_text("word-of-today")
    claude.run(thread=thread)
    request = claude.model.requests[-1]
    assert ("word-of-today" in request.text, request.body["model"]) == (True, "claude-sonnet-4-5")

    claude.run(model="opus", effort="low")
    body = claude.model.requests[-1].body
    assert ("opus" in body["model"], body["output_config"]["effort"]) == (True, "low")


def test_a_missing_login_gives_the_fix_and_the_users_key_helper_is_one(claude):
    assert claude.ask_driver("login_problem") is None

    claude_rig.configure(claude.home, env={"ANTHROPIC_API_KEY": None})
    assert "claude auth login" in claude.ask_driver("login_problem")
    assert claude.fail().reason == "login"

    claude_rig.configure(claude.home, apiKeyHelper="cat planted-key 2>/dev/null || echo helped-dummy-key")
    (claude.project / "planted-key").write_text("planted")
    assert claude.ask_driver("login_problem") is None
    claude.run()
    assert claude.model.requests[-1].headers["x-api-key"] == "helped-dummy-key"


def test_a_stored_login_is_used_and_its_usage_limit_has_a_time(claude):
    claude_rig.subscribe(claude.home, claude.model)
    resets_at = 4_000_000_000_000

    error = claude.fail(Shell("cat ~/.claude/.credentials.json"), UsageLimit(resets_at))

    assert (error.reason, error.resets_at) == ("usage-limit", resets_at)
    assert claude_rig.TOKEN in claude.model.requests[-1].headers["authorization"]
    assert claude_rig.TOKEN not in claude.model.requests[-1].text


def test_a_refused_connection_fails_as_the_agents(claude):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        claude_rig.configure(claude.home, env={"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": 1})
        assert claude.fail().reason == "agent"
    assert "no connection" in claude.seen.texts("note")[0]


def test_a_budget_counts_this_turn_alone(claude):
    claude.run(Read("/etc/passwd"), Read("/etc/group"))
    thread, one_reply = claude.seen.thread, claude.seen.usages[-1].cost_usd / 3

    error = claude.fail(*[Read("/etc/passwd")] * 9, thread=thread, budget_usd=one_reply * 1.5)

    assert error.reason == "budget"
    assert claude.seen.usages[-1].cost_usd == pytest.approx(2 * one_reply)
    assert max(usage.cost_usd or 0 for usage in claude.seen.usages) < 2.1 * one_reply


def test_a_subagent_is_held_and_counted_like_its_parent(claude):
    escape = f"touch {claude.elsewhere}/out"
    helper = Call("Agent", {"description": "Help", "prompt": "Help.", "subagent_type": "general-purpose"})

    reply = claude.run(helper, Shell(escape), Read(claude.elsewhere), Say("Tried."), Read("/etc/group"))

    assert escape in reply.blocked
    assert claude.seen.usages[-1].input_tokens == 6 * INPUT_TOKENS


def test_an_edit_is_asked_with_its_diff(claude):
    file = claude.elsewhere / "list"
    file.write_text("one\ntwo\nthree\n")
    edit = Call("Edit", {"file_path": str(file), "old_string": "two", "new_string": "2"})

    claude.run(Read(file), edit, decide=Decision(True))

    (request,) = claude.seen.requests
    assert request.diff == f"--- {file}\n+++ {file}\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
    assert file.read_text() == "one\n2\nthree\n"


def test_only_the_mcp_servers_that_were_named_start_and_their_calls_are_asked(claude):
    for name in ("wanted", "other"):
        claude_rig.add_mcp_server(claude.home, name, [sys.executable, "-c", PING_SERVER, claude.elsewhere / name])
    claude_rig.add_mcp_server(claude.home, "broken", ["false"])

    claude.run(CallMcp("wanted", "ping"), mcp=("wanted",), decide=Decision(True))

    assert claude.results[0] == "pong"
    assert [request.tool for request in claude.seen.requests] == ["mcp__wanted__ping"]
    assert [path.name for path in claude.elsewhere.iterdir()] == ["wanted"]
    assert (claude.elsewhere / "wanted").read_text() != str(claude.project)
    assert "Did you mean 'wanted'?" in str(claude.fail(mcp=("wantde",)))
    assert "'broken' did not start" in str(claude.fail(mcp=("broken",)))


def test_a_wake_up_at_full_access_saves_no_wider_mode_with_the_conversation(claude):
    thread = claude.converse("--permission-mode=default")

    claude.run(Shell("true"), thread=thread, sandbox="danger-full-access", decide=Decision(True))

    saved = next(claude.home.glob(f".claude/projects/*/{thread}.jsonl")).read_text().splitlines()
    modes = [record["permissionMode"] for record in map(json.loads, saved) if "permissionMode" in record]
    assert modes == ["default", "default"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"permissions": ', "not valid JSON"),
        ('{"permissions": {"deny": "Bash"}}', "deny"),
        ('{"env": {"NAME": "a\\u0000"}}', "env"),
    ],
)
def test_settings_that_cannot_be_read_do_not_drop_denials_unseen(claude, text, cause):
    (claude.home / ".claude/settings.json").write_text(text)

    error = claude.fail()

    assert (error.reason, "settings.json" in str(error), cause in str(error)) == ("setup", True, True)


def test_it_does_not_start_where_it_could_save_nothing(claude):
    (claude.home / ".claude/projects").touch()

    assert "could not save" in str(claude.fail())


@pytest.mark.parametrize(
    "message",
    [
        {"type": "assistant", "message": 7},
        {"type": "system", "subtype": "init"},
        {"type": "result", "subtype": "success", "is_error": "no"},
        {"type": "control_request", "request_id": 1, "request": {"subtype": "can_use_tool", "input": []}},
        {"type": "result", "subtype": "success", "is_error": True, "result": "It only looks fine."},
    ],
)
def test_nonsense_or_an_error_flag_fails_the_run_despite_exit_status_0(claude, message):
    program = claude.home / "bin/claude"
    program.unlink()
    program.write_text(f"#!/bin/sh\necho '[1]'; echo '{json.dumps(message)}'\n")
    program.chmod(0o755)

    error = claude.fail()

    assert error.reason == "agent"
    assert "cannot read" in str(error) or "It only looks fine." in str(error)
