"""Telling the sandbox's refusals from ordinary failures."""

import pytest
from msgspec.structs import replace

from rotina.agents.denials import shows_denial
from rotina.model.permissions import Confinement

OFFLINE = Confinement(
    sandbox="workspace-write",
    network=False,
    folder="/project",
    temporary="/temporary",
    hidden=("/project/keys.env", "/Application Support/rotina"),
)


@pytest.mark.parametrize(
    "output",
    [
        "touch: cannot touch '/etc/x': Read-only file system\r\ndone",
        "OSError: [Errno 30] Read-only file system: '/etc/x'",
        "Error: EROFS: read-only file system, open '/etc/x'",
        "error: failed to write: Read-only file system (os error 30)",
        "fatal: Unable to create '/repo/.git/index.lock': Read-only file system",
        "sh: 1: cannot create /etc/x: Operation not permitted",
        "cat: keys.env: Permission denied",
        "ls: cannot access '/Application Support/rotina/ledger': No such file or directory",
    ],
)
def test_a_refusal_is_seen_in_any_sandbox_and_never_without_one(output):
    assert shows_denial(output, replace(OFFLINE, network=True))
    assert not shows_denial(output, replace(OFFLINE, sandbox="danger-full-access"))


@pytest.mark.parametrize(
    "output",
    [
        "curl: (7) Failed to connect to 127.0.0.1 port 80 after 0 ms: Couldn't connect to server",
        "fatal: unable to access 'https://example.org/a.git/': Could not resolve host: example.org",
        "urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>",
        "urllib.error.URLError: <urlopen error [Errno 111] Connection refused>",
        "ssh: connect to host 192.0.2.1 port 22: Network is unreachable",
        "Error: getaddrinfo EAI_AGAIN example.org",
    ],
)
def test_a_failed_connection_is_the_sandboxs_doing_only_without_the_network(output):
    assert shows_denial(output, OFFLINE)
    assert not shows_denial(output, replace(OFFLINE, network=True))


@pytest.mark.parametrize(
    "output",
    [
        "bash: ./build.sh: Permission denied",
        "cat: missing.txt: No such file or directory",
        'errors.py:12:    assert "Read-only file system" in message',
        "A read-only file system keeps the project safe.",
        "FAILED test_keys.py - AssertionError: keys.env",
    ],
)
def test_an_ordinary_failure_or_a_mention_is_no_denial(output):
    assert not shows_denial(output, OFFLINE)
