"""What the real Codex asks, is denied, spends and fails with."""

import socket
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from rotina.agents.codex.failures import reset_time
from rotina.agents.codex.items import shell_line
from rotina.model.errors import RunError
from rotina.model.instants import DAY, MINUTE, to_instant, wall_clock
from rotina.model.permissions import Confinement, Decision
from tests.support import codex_rig
from tests.support.codex_bench import codex_fixture  # noqa: F401
from tests.support.model import Call, Say, Shell, UsageLimit, Write


def test_blocked_names_each_command_that_was_stopped_and_no_other(codex):
    out = codex.elsewhere
    quoted = f"await tools.exec_command({{cmd: 'echo \\'a\\' > \"{out}/quoted\"'}})"
    built = f'text(await tools.exec_command({{cmd: ["touch", "{out}/built"].join(" ")}}))'

    reply = codex.run(
        Shell(f"touch {out}/at-once"),
        Shell(f"touch {out}/hushed; true"),
        Shell("ls missing"),
        Shell("echo the sandbox test failed; false"),
        Call("exec", f'text([await tools.exec_command({{cmd: "echo fine"}}), {quoted}])'),
        Call("exec", built),
        Shell(f"touch {out}/later"),
        Shell(f"touch {out}/later", escalate=True),
        decide=Decision(True),
    )

    stopped = (f"touch {out}/at-once", f"touch {out}/hushed; true", f"echo 'a' > \"{out}/quoted\"")
    # Codex itself names a command only if it lasted a moment. Otherwise the script that built it stands in.
    assert reply.blocked in ((*stopped, built), (*stopped, f"touch {out}/built"))
    assert [entry.kind for entry in codex.seen.entries[:4]] == ["tool", "result", "tool", "result"]
    assert codex.seen.texts("tool")[:2] == list(stopped[:2])


def test_requests_show_the_real_diff_and_a_denial_reaches_the_model(codex):
    changed, removed = codex.elsewhere / "changed", codex.elsewhere / "removed"
    changed.write_text("same\nold\n")
    removed.write_text("gone\n")
    patch = f"*** Update File: {changed}\n@@\n same\n-old\n+new\n*** Delete File: {removed}\n"
    elsewhere = {"cmd": "rm *", "workdir": str(codex.elsewhere), "sandbox_permissions": "require_escalated"}

    reply = codex.run(
        Call("apply_patch", f"*** Begin Patch\n{patch}*** End Patch"),
        Call("exec_command", {**elsewhere, "justification": "To tidy."}),
        Write(changed, "other"),
        decide=Decision(False, "Leave that folder alone."),
    )

    edit, command, overwrite = codex.seen.requests
    assert edit.subject == f"{changed}\n{removed}"
    assert edit.diff == (
        f"--- {changed}\n+++ {changed}\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n"
        f"--- {removed}\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-gone\n"
    )
    assert (command.subject, command.why) == ("rm *", f"In {codex.elsewhere}. To tidy.")
    assert overwrite.diff.startswith(f"All that {changed} holds now is replaced.\n")
    assert "Leave that folder alone." in codex.model.requests[1].text
    assert removed.exists()
    assert reply.blocked == ()


def test_waiting_past_the_end_of_a_scripts_time_costs_nothing_and_then_goes_on(codex):
    file = codex.elsewhere / "file"
    call = f'{{cmd: "touch {file}", sandbox_permissions: "require_escalated", justification: "Needed."}}'

    def after_a_while(request):
        with pytest.raises(AssertionError):
            codex.model.wait_for_request(2, timeout=1.5)
        return Decision(True)

    script = f'// @exec: {{"yield_time_ms": 100}}\ntext(await tools.exec_command({call}))'
    reply = codex.run(Call("exec", script), decide=after_a_while)

    assert reply.blocked == ()
    assert file.exists()


def test_an_answer_that_comes_after_the_turn_has_ended_still_reaches_the_model(codex):
    def late(request):
        codex.model.wait_for_request(2)
        return Decision(True, "The blue one.")

    question = {"questions": [{"title": "Which one?", "options": ["Red", "Blue"]}]}
    reply = codex.run(Call("request_user_input_async", question), Say("No answer yet."), Say("Done."), decide=late)

    assert [(asked.subject, asked.choices) for asked in codex.seen.requests] == [("Which one?", ("Red", "Blue"))]
    assert "The blue one." in codex.model.requests[-1].text
    assert reply.text == "Done."


def test_at_full_access_commands_and_edits_still_pass_the_attendant(codex):
    codex.run(
        Shell(f"touch {codex.elsewhere}/allowed"),
        Shell(f"touch {codex.elsewhere}/denied"),
        Write(codex.elsewhere / "patched", "text"),
        decide=lambda request: Decision("denied" not in request.subject),
        sandbox="danger-full-access",
    )

    assert sorted(path.name for path in codex.elsewhere.iterdir()) == ["allowed", "patched"]
    assert len(codex.seen.requests) == 3


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("/bin/bash -lc 'git push'", "git push"),
        ("/bin/zsh -c ls", "ls"),
        ("/project/bash -c 'git push'", None),
        ("./bash -c 'git push'", None),
        ("/usr/bin/python3 -c 'git push'", None),
        ("/bin/sh -c 'git push' more", None),
        ("/bin/sh -c 'unclosed", None),
    ],
)
def test_only_a_shell_that_the_run_cannot_have_written_is_unwrapped(command, line):
    confinement = Confinement(sandbox="workspace-write", network=False, folder="/project", temporary="/t")
    assert shell_line(command, confinement) == (line or command)


def test_a_usage_limit_is_read_in_the_runs_zone_and_costs_nothing(codex):
    thread = codex.converse()
    codex.environment["TZ"] = "Asia/Tokyo"
    resets_at = wall_clock() + 3 * DAY

    with pytest.raises(RunError) as raised:
        codex.run(UsageLimit(resets_at), thread=thread)

    assert raised.value.reason == "usage-limit"
    assert 0 < raised.value.resets_at - resets_at <= MINUTE
    assert codex.seen.usages == []


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("or try again at 7:35 PM.", "2027-01-02 19:36"),
        ("Try again at 12:05 PM.", "2027-01-02 12:06"),
        ("try again at Jul 21st, 2027 12:00 AM.", "2027-07-21 00:01"),
        ("try again at Feb 30th, 2027 1:00 AM.", None),
        ("try again later.", None),
    ],
)
def test_reset_times(said, expected):
    def instant(text):
        return to_instant(datetime.fromisoformat(text).replace(tzinfo=zone))

    zone = ZoneInfo("Europe/Paris")
    assert reset_time(said, instant("2027-01-02 00:30"), zone) == (expected and instant(expected))


def test_a_refused_connection_is_not_retried_for_ever(codex):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        codex.edit_config(codex.model.url, f"http://127.0.0.1:{unheard.getsockname()[1]}")
        codex.edit_config("request_max_retries = 1\n", "")
        with pytest.raises(RunError) as raised:
            codex.run()

    assert raised.value.reason == "agent"


def test_login_is_known_without_calling_the_model_and_a_passed_key_is_not_stored(codex):
    assert codex.ask_driver("login_problem") is None
    codex.edit_config(f'experimental_bearer_token = "{codex_rig.KEY}"', "requires_openai_auth = true")
    assert "codex login" in codex.ask_driver("login_problem")
    with pytest.raises(RunError, match="not logged in") as raised:
        codex.run()
    assert (raised.value.reason, codex.model.requests) == ("login", [])

    codex.environment["CODEX_API_KEY"] = "passed-key"
    codex.run(Shell("env"))

    assert codex.model.requests[0].headers["authorization"] == "Bearer passed-key"
    assert "passed-key" not in codex.results[0]
    assert not (codex.home / ".codex" / "auth.json").exists()


@pytest.mark.parametrize(
    "line",
    [
        '{"id": 1, "result": {}}\n{"id": 2, "result": {"config": 7}}',
        '{"id": 1, "error": "no"}',
        '{"id": [], "method": 5}',
        "not JSON at all",
    ],
)
def test_a_codex_that_talks_nonsense_fails_the_run(codex, line):
    program = codex.home / "bin" / "codex"
    program.unlink()
    program.write_text(f"#!/bin/sh\ncat <<'END'\n{line}\nEND\n")
    program.chmod(0o755)

    with pytest.raises(RunError) as raised:
        codex.run()

    assert raised.value.reason == "agent"
