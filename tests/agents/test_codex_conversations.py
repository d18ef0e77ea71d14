"""A wake-up leaves a conversation of the real Codex as its owner had it."""

import subprocess

import pytest

from rotina.model.errors import RunError
from rotina.model.permissions import Decision
from rotina.model.transcript import Usage
from tests.support import codex_rig
from tests.support.codex_bench import codex_fixture  # noqa: F401
from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, Shell


def permissions_of(codex, thread):
    """As a person finds them on opening it."""
    with codex_rig.hold_open(codex.environment, codex.project, thread) as found:
        return {key: found[key] for key in ("sandbox", "approvalPolicy", "activePermissionProfile")}


@pytest.mark.parametrize(
    "options",
    [
        ("--sandbox", "read-only"),
        ("--sandbox", "workspace-write"),
        ("--config", 'default_permissions="mine"'),
    ],
)
def test_a_wider_wake_up_leaves_the_permissions_as_they_were(codex, options):
    profile = f'[permissions.mine.filesystem]\n":root" = "read"\n"{codex.elsewhere}" = "write"'
    codex_rig.configure(codex.home, keys='default_permissions = ":read-only"', tables=profile)
    thread = codex.converse(*options)
    before = permissions_of(codex, thread)

    codex.run(Shell("touch ~/made"), decide=Decision(True), thread=thread, sandbox="danger-full-access")

    assert (codex.home / "made").exists()
    assert permissions_of(codex, thread) == before


def test_so_does_one_that_is_killed_midway(codex):
    thread = codex.converse("--sandbox", "read-only")
    before = permissions_of(codex, thread)

    with pytest.raises(RunError, match="exit status -9"):
        codex.run(Shell("kill -9 $PPID"), decide=Decision(True), thread=thread, sandbox="danger-full-access")

    assert permissions_of(codex, thread) == before


def test_a_fork_takes_the_permissions_of_its_source_and_counts_only_its_own_tokens(codex):
    thread = codex.converse("--sandbox", "read-only", "--model", "gpt-6.1-sol", "-c", "model_reasoning_effort=high")
    before = permissions_of(codex, thread)

    with codex_rig.hold_open(codex.environment, codex.project, thread):
        codex.run(thread=thread)
    fork = codex.seen.thread
    codex.run(thread=fork)

    assert codex.seen.thread == fork != thread
    assert codex.seen.usages == [Usage(INPUT_TOKENS, OUTPUT_TOKENS)]
    assert "The first answer." in codex.model.requests[-1].text
    assert codex.model.requests[-1].body["model"] == "gpt-6.1-sol"
    assert codex.model.requests[-1].body["reasoning"]["effort"] == "high"
    assert permissions_of(codex, fork) == before


def test_a_person_can_open_what_a_run_began_until_it_is_archived(codex):
    codex.run(sandbox="danger-full-access")
    thread = codex.seen.thread
    assert permissions_of(codex, thread)["activePermissionProfile"]["id"] == ":workspace"
    assert codex.ask_driver("find_conversation", thread).folder == str(codex.project)

    subprocess.run(["codex", "archive", thread], env=codex.environment, capture_output=True, check=True)

    assert codex.ask_driver("find_conversation", thread) is None
    with pytest.raises(RunError, match="codex unarchive") as raised:
        codex.run(thread=thread)
    assert raised.value.reason == "thread-gone"
