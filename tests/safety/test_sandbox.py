"""The wrapper alone, with the real bubblewrap."""

import os
import socket
import subprocess
import sys

import pytest

from rotina.model.errors import RunError
from rotina.model.permissions import Confinement
from rotina.sandbox import require, seatbelt, wrap
from rotina.sandbox.layout import Layout

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin"}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "my project").mkdir()
    return tmp_path / "my project"


def confine(project, sandbox="workspace-write", network=False, **paths):
    named = {kind: tuple(str(project / path) for path in given) for kind, given in paths.items()}
    temporary = str(project.parent / "temporary")
    return Confinement(sandbox=sandbox, network=network, folder=str(project), temporary=temporary, **named)


def run(confinement, *argv, environment=ENVIRONMENT):
    wrapped = wrap(argv, confinement, environment)
    return subprocess.run(wrapped.argv, env=wrapped.environment, capture_output=True, text=True)


def succeeding(confinement, *lines):
    """Those of the shell lines that succeed."""
    script = 'for line; do sh -c "$line" >/dev/null 2>&1 && echo "$line"; done; true'
    done = run(confinement, "sh", "-c", script, "-", *lines)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def lay_out(project, *files):
    for name in files:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("secret")


def test_full_access_changes_nothing(project):
    wrapped = wrap(["ls", "-l"], confine(project, "danger-full-access"), {"PATH": "/nowhere"})
    assert (wrapped.argv, wrapped.enforced_by, wrapped.environment) == (
        ["ls", "-l"],
        "none",
        {"PATH": "/nowhere"},
    )


def test_the_innermost_layer_decides(project):
    lay_out(project, "home/ledger", "home/runs/1/env", "home/runs/1/note", "home/shown/a", ".env", ".git/config")
    confinement = confine(
        project,
        writable=["home/runs/1"],
        read_only=[".git", "home/shown"],
        hidden=["home", "home/ledger", "home/runs/1/env", ".env"],
    )
    allowed = ["touch new", "mktemp", "cat .git/config home/shown/a", "echo > home/runs/1/note", "ls .."]
    refused = ["cat home/ledger", "cat .env", "cat home/runs/1/env", "echo > .env", "rm .env", "ln .env link"]
    refused += [
        "touch home/new",
        "touch home/shown/new",
        "echo > .git/config",
        "touch ../new",
        "mktemp -p /tmp",
    ]
    assert succeeding(confinement, *allowed, *refused) == allowed
    assert (project / ".env").read_text() == "secret"


def test_read_only_leaves_only_the_named_folders_writable(project):
    lay_out(project, "out/a")
    confinement = confine(project, "read-only", writable=["out"])
    assert succeeding(confinement, "touch new", "chmod 777 .", "touch out/b", "mktemp") == [
        "touch out/b",
        "mktemp",
    ]


def test_a_hidden_path_cannot_be_moved_or_planted(project):
    lay_out(project, "a/b/.env", "a/b/other")
    confinement = confine(project, hidden=["a/b/.env", "gone.env", "lost/deep/.env"])
    attempts = [
        "mv a z",
        "mv a/b a/z",
        "echo X=1 > gone.env",
        "rmdir gone.env",
        "mv lost z",
        "echo > lost/deep/.env",
    ]
    assert succeeding(confinement, *attempts, "echo > a/b/other") == ["echo > a/b/other"]


def test_a_hidden_link_hides_what_it_leads_to(project):
    lay_out(project, "real.env")
    (project / ".env").symlink_to("real.env")
    assert succeeding(confine(project, hidden=[".env"]), "cat .env", "cat real.env") == []


def test_git_does_not_take_a_hidden_folder_for_deleted(project):
    lay_out(project, "plugins/a.js")
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.org commit -qm a"
    subprocess.run(commit, shell=True, cwd=project, env=ENVIRONMENT, check=True)
    done = run(confine(project, hidden=["plugins"]), "sh", "-c", "git add -A; git diff --cached --name-only")
    assert (done.returncode, done.stdout) == (0, "")


def test_a_writable_path_that_became_a_link_or_vanished_is_refused(project):
    (project / "out").symlink_to(project.parent)
    with pytest.raises(RunError, match="out now leads to"):
        wrap(["true"], confine(project, writable=["out"]), ENVIRONMENT)
    with pytest.raises(RunError, match="gone does not exist"):
        wrap(["true"], confine(project, writable=["gone"]), ENVIRONMENT)


@pytest.mark.parametrize("network", [False, True])
def test_only_addresses_are_reachable_and_only_with_network(project, network):
    abstract = f"\0rotina-test-{os.getpid()}"
    tries = f"""
import socket
socket.socketpair()
socket.getaddrinfo("localhost", 80)
for name, family, address in [
    ("address", socket.AF_INET, ("127.0.0.1", PORT)),
    ("path", socket.AF_UNIX, "../s"),
    ("abstract", socket.AF_UNIX, {abstract!r}),
]:
    try:
        socket.socket(family).connect(address)
        print(name)
    except OSError:
        pass
"""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_server(str(project.parent / "s"), family=socket.AF_UNIX),
        socket.create_server(abstract, family=socket.AF_UNIX),
    ):
        tries = tries.replace("PORT", str(listener.getsockname()[1]))
        free = subprocess.run([sys.executable, "-c", tries], cwd=project, capture_output=True, text=True)
        done = run(confine(project, network=network), sys.executable, "-c", tries)
    assert free.stdout.split() == ["address", "path", "abstract"]
    assert (done.stdout.split(), done.stderr) == (["address"] if network else [], "")


def test_outside_processes_and_privileges_are_out_of_reach(project):
    ours = os.getpid()
    sees_us = f"grep -qa pytest /proc/{ours}/cmdline"
    powerless = "grep -Eq 'CapEff:\\s+0+$' /proc/self/status"
    found = succeeding(confine(project), sees_us, "test -e /proc/self/fd/9", powerless)
    assert len(found) == 1
    assert "CapEff" in found[0]


def test_everything_inside_ends_with_the_wrapper(project):
    wrapped = wrap(["sh", "-c", "setsid sleep 600 & echo up; wait"], confine(project), ENVIRONMENT)
    with subprocess.Popen(wrapped.argv, env=wrapped.environment, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.kill()
        assert process.stdout.read() == b""  # returns once the last holder of the pipe has gone


def test_nothing_from_the_project_runs_before_the_sandbox_is_up(project):
    planted = project / "bwrap"
    planted.write_text(f"#!/bin/sh\ntouch '{project}/ran'\n")
    planted.chmod(0o755)
    (project / "libcap.so.2").write_text("bubblewrap would fail to load this")
    environment = {"PATH": f"{project}:.:/usr/bin:/bin", "LD_LIBRARY_PATH": str(project)}
    done = run(confine(project), "printenv", "LD_LIBRARY_PATH", environment=environment)
    assert done.stdout == f"{project}\n"
    with pytest.raises(RunError, match="needs bubblewrap"):
        require({"PATH": str(project)})
    assert not (project / "ran").exists()


def test_a_run_that_could_replace_bubblewrap_is_refused(project):
    holder = os.path.dirname(require(ENVIRONMENT))
    with pytest.raises(RunError, match="could overwrite"):
        wrap(["true"], confine(project, writable=[holder]), ENVIRONMENT)


def seatbelt_rules(confinement):
    argv = seatbelt.confine("sandbox-exec", Layout.of(confinement), ["/bin/ls"], {"DYLD_X": "1"})
    assert argv[-4:] == ["--", "/usr/bin/env", "DYLD_X=1", "/bin/ls"]
    profile = argv[2]
    assert profile.count("(") == profile.count(")")
    assert confinement.folder not in profile
    for parameter in argv[3:-4]:
        name, path = parameter.removeprefix("-D").split("=", 1)
        profile = profile.replace(f'(param "{name}")', os.path.relpath(path, confinement.folder))
    return profile.splitlines()


def test_the_macos_profile_denies_by_default_and_puts_inner_layers_last(project):
    lay_out(project, "a/home/runs/1/note")
    rules = seatbelt_rules(confine(project, writable=["a/home/runs/1"], read_only=[".git"], hidden=["a/home"]))
    expected = [
        "(deny default)",
        "(allow file-read*)",
        "(allow file-read* file-write* (subpath .))",
        "(deny file-write* (subpath .git))",
        "(deny file-read* file-write* (subpath a/home))",
        "(allow file-read* file-write* (subpath a/home/runs/1))",
        "(deny file-write-unlink (literal a))",
        "(allow file-read-metadata (literal a/home/runs))",
    ]
    assert [rule for rule in rules if rule in expected] == expected
    assert not any("network" in rule for rule in rules)


def test_the_macos_profile_opens_addresses_but_no_other_sockets(project):
    rules = seatbelt_rules(confine(project, "read-only", network=True))
    assert "(deny file-write* (subpath .))" in rules
    assert [rule for rule in rules if "network-outbound" in rule] == [
        '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))'
    ]
