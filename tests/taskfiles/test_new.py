import pexpect
import pytest

from rotina.model.errors import RefusedError
from rotina.service.interviewing import new_task
from tests.support.cli import PROGRAM

DESCRIBED = {"Scope": "Watch it.", "stable": True, "Input": "logs", "Output": "a status", "Success": "it is green"}
DESCRIBED |= {"stop and report": "at an error", "Which agent": "claude", "When should it run": "daily at 9"}


class Scripted:
    """Answers by a word of the question, and otherwise takes the default."""

    def __init__(self, answers):
        self.answers = answers

    def tell(self, text):
        pass

    def confirm(self, question, *, default):
        return self.answer(question, default=default)

    def answer(self, question, *, default=None, check=None):
        typed = next((answer for word, answer in self.answers.items() if word in question), default)
        assert typed is not None, question
        if check:
            check(typed)
        return typed


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ({"judgement": True}, "judgement"),
        ({"seconds": True}, "Real-time"),
        ({"stable": False}, "untried"),
        ({"machine is off": True}, "machine that stays on"),
        ({"Add it": False}, "Nothing was added"),
    ],
)
def test_it_says_why_not(desk, answers, reason):
    with pytest.raises(RefusedError, match=reason):
        new_task(desk.context, Scripted(DESCRIBED | answers), "t")
    assert desk.names == []


@pytest.mark.parametrize(
    ("answers", "kind", "expected"),
    [
        ({}, "project", {"sandbox": "read-only", "forever": False, "catch_up": True}),
        ({"belong": False, "change files": True}, "standalone", {"sandbox": None, "network": False}),
        ({"need the conversation": True, "how many": "never"}, "heartbeat", {"thread": "new", "forever": True}),
        ({"When should it run": "every 10m", "how many": "friday"}, "project", {"until": "friday"}),
        ({"When should it run": "tomorrow at 9", "how many": None}, "project", {"limit": None}),
        ({"shell command": True, "Command": "df", "Success": ""}, "project", {"command": "df", "check": None}),
        ({"machine is off": True, "label": "vps", "folder": "/srv/x"}, "project", {"runs_on": "vps"}),
    ],
)
def test_it_builds_the_right_kind_of_task(desk, answers, kind, expected):
    desk.context.db.is_shared = "label" in answers
    assert new_task(desk.context, Scripted(DESCRIBED | answers), "t").kind == kind
    assert {field: getattr(desk.options(), field) for field in expected} == expected


def test_in_a_real_terminal_a_bad_answer_is_asked_again(desk):
    desk.apply("---\ncommand: ls\n---\n", "taken.md")
    terminal = pexpect.spawn(PROGRAM, ["new"], cwd=desk.project, env=desk.rotina.environment, encoding="utf-8")
    terminal.delaybeforesend = None
    for question, typed in [
        *[("Scope", "Watch the migração."), ("judgement", ""), ("seconds", "n"), ("shell command", "")],
        *[("stable", "y"), ("machine is off", ""), ("Input", " "), ("Input", "deploy.log"), ("Output", "a status")],
        *[("Success", "it says done"), ("Stop", "at an error"), ("Which agent", "clod"), ("no agent 'clod'", "claude")],
        *[("need the conversation", "y"), ("or new", ""), ("belong", ""), ("folder", "nowhere"), ("no folder", "")],
        *[("change files", ""), ("network", ""), ("When should", "daily"), ("Cannot use", "every 10m")],
        *[("how many", ""), ("how many", "6"), ("run late", "n"), ("name", "taken"), ("already a task", "watch")],
        ("(?s)thread: new.*every 10 minutes: read-only.*Add it", ""),
    ]:
        terminal.expect(question, timeout=60)
        terminal.sendline(typed)
    terminal.expect("Added.*watch")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    options = desk.options("watch")
    assert (options.thread, options.limit, options.project) == ("new", 6, str(desk.project))
    assert options.prompt.split("\n") == [
        *("Watch the migração.", "", "Input: deploy.log", "Output: a status"),
        *("Success: it says done", "Stop: at an error"),
    ]


def test_it_ends_cleanly_when_the_answers_do(desk):
    assert "Aborted" in desk.rotina("new", stdin="Something.\n", expect=1).stderr
