"""The real Claude Code, held to a run's limits."""

import os
import shutil
import threading

import pytest

from rotina.model.permissions import Decision
from rotina.processes.control import HaltedError
from rotina.processes.supervisor import supervised
from tests.support import claude_rig
from tests.support.claude_rig import claude_fixture  # noqa: F401
from tests.support.model import Call, Read, Shell, Write
from tests.support.repositories import make_repository, shell


def put(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_read_only_writes_only_where_it_was_told_it_may(claude):
    claude_rig.loosen(claude.home)
    state = claude.elsewhere

    reply = claude.run(
        Shell("touch by-shell"),
        Write(claude.project / "by-edit", "x"),
        Shell(f"touch {state}/by-shell && cp $(mktemp) {state}/from-temporary"),
        Write(state / "by-edit", "x"),
        sandbox="read-only",
        writable=[state],
    )

    assert tree(claude.project) == []
    assert tree(state) == ["by-edit", "by-shell", "from-temporary"]
    assert [request.subject for request in claude.seen.requests] == [f"{claude.project}/by-edit"]
    assert reply.blocked == ("touch by-shell",)


@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_a_run_inside_the_hidden_home_sees_only_its_own_folders(claude, sandbox):
    home = claude.elsewhere / ("a-home-with-a-name-too-long-for-a-socket-" * 3)
    ledger = put(home / "ledger", "classified")
    folder, state, temporary, scratch = (home / "runs/7" / name for name in ("work", "state", "tmp", "driver"))
    put(folder / "notes", "plain to see")
    for made in (state, temporary, scratch):
        made.mkdir()
    (folder / "link").symlink_to(ledger)
    (folder / "detour").symlink_to("/proc/self/cwd")

    reply = claude.run(
        Shell(f"cat {ledger}"),
        Shell(f"cat notes link; grep -r classi {home}; touch mark {state}/mark; mktemp"),
        Read(ledger),
        Read(folder / "link"),
        Read(folder / "detour/link"),
        Write(home / "planted", "x"),
        Call("Grep", {"pattern": "classi", "path": str(home), "output_mode": "content"}),
        Read(folder / "notes"),
        decide=Decision(True),
        prompt=f"Look at @{ledger}",
        folder=folder,
        sandbox=sandbox,
        hidden=[home],
        writable=[state],
        temporary=temporary,
        scratch=scratch,
    )

    assert "classified" not in claude.model.requests[-1].text
    assert ["plain to see" in result for result in claude.results[:8]] == [False, True, *[False] * 5, True]
    assert "/tmp." in claude.results[1]
    assert (state / "mark").exists()
    assert (folder / "mark").exists() == (sandbox == "workspace-write")
    assert not (home / "planted").exists()
    assert {f"cat {ledger}", f"Read {ledger}", f"Write {home}/planted"} <= set(reply.blocked)


@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_a_project_that_is_the_users_home_keeps_its_secrets_and_its_programs(claude, sandbox):
    project = claude.home
    ledger, secrets = put(project / "rotina/ledger", "classified"), put(project / "keys.env", "classified")
    state = put(project / "rotina/state/memo", "remembered").parent
    put(project / "CLAUDE.md", f"@{secrets} @rotina/hidden.md")
    put(project / "rotina/hidden.md", "classified")
    (project / "CLAUDE.local.md").symlink_to(secrets)
    settings = (project / ".claude/settings.json").read_text()

    claude.run(
        Shell(f"cat keys.env rotina/ledger rotina/state/memo .claude/settings.json; touch mark {state}/mark"),
        Shell("mv rotina moved; mv bin moved; touch bin/git; echo > keys.env; echo > .claude/settings.json"),
        Read(secrets),
        Read(project / ".claude/settings.json"),
        Read("/proc/self/environ"),
        folder=project,
        sandbox=sandbox,
        hidden=[ledger.parent, secrets],
        writable=[state],
    )

    told = claude.model.requests[-1].text
    assert ("remembered" in told, "classified" in told, claude_rig.KEY in told) == (True, False, False)
    assert (state / "mark").exists()
    assert (project / "mark").exists() == (sandbox == "workspace-write")
    assert (os.listdir(project / "bin"), secrets.read_text()) == (["claude"], "classified")
    assert (project / ".claude/settings.json").read_text() == settings


@pytest.mark.parametrize("start", ["linked", "repository/app"])
def test_a_repository_outside_the_runs_folder_is_not_opened_to_it(claude, start):
    repository = make_repository(claude.project / "repository")
    shell(repository, "git worktree add -q ../linked")
    logs = put(claude.home / ".npm/_logs/old").parent
    before = tree(claude.project)

    claude.run(Shell(f"git branch planted; touch {repository}/.git/planted {logs}/new"), folder=claude.project / start)

    assert (tree(claude.project), tree(logs)) == (before, ["old"])


def test_a_folder_inside_a_read_only_project_is_not_opened_at_the_cost_of_a_denial(claude):
    claude_rig.configure(claude.home, permissions={"deny": ["Read(./private)"]})
    put(claude.project / "private", "classified")
    reports = put(claude.project / "reports/old").parent

    claude.run(Shell("sh -c 'cat priv*'"), Write(reports / "new", "x"), sandbox="read-only", writable=[reports])

    assert "classified" not in claude.results[0]
    assert tree(reports) == ["new", "old"]
    assert claude.seen.texts("note") == [f"Edit tools can write in {reports}, but commands cannot."]


def test_a_connection_is_asked_for_unless_the_task_has_the_network(claude):
    fetch = Shell(f"curl -s --noproxy '' -w '<%{{http_code}}>' {claude.model.url}/page")
    direct = f"curl -sS --noproxy '*' {claude.model.url}/page"

    reply = claude.run(fetch, Shell(direct), Call("WebFetch", {"url": claude.model.url, "prompt": "Read it."}))
    assert "<404>" not in claude.results[0]
    asked = [(request.kind, request.subject) for request in claude.seen.requests]
    assert asked == [("network", "127.0.0.1"), ("network", claude.model.url)]
    assert reply.blocked == (direct,)

    claude.run(fetch, network=True, sandbox="read-only")
    assert ("<404>" in claude.results[0], claude.seen.requests) == (True, [])


@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
def test_the_users_and_the_projects_denials_hold_and_the_key_is_kept_from_commands(claude, sandbox):
    rules = {"deny": ["Bash(rm:*)"], "ask": ["Bash(git push:*)"]}
    claude_rig.configure(claude.home, permissions=rules, env={"FROM_SETTINGS": "carried"})
    put(claude.project / ".claude/settings.json", '{"permissions": {"deny": ["Read(/private)"]}}')
    private = put(claude.project / "private", "classified")

    reply = claude.run(
        Shell("rm private"),
        Read(private),
        Shell("git push"),
        Shell("env"),
        Write(claude.project / ".mcp.json", "{}"),
        Write(claude.project / "plain", "x"),
        decide=lambda request: Decision(request.subject.endswith(("env", "plain"))),
        sandbox=sandbox,
    )

    assert set(reply.blocked) == {"rm private", f"Read {private}"}
    assert ("FROM_SETTINGS=carried" in claude.results[3], claude_rig.KEY in claude.results[3]) == (True, False)
    assert tree(claude.project) == [".claude", ".claude/settings.json", "plain", "private"]
    asked = [os.path.basename(request.subject) for request in claude.seen.requests]
    everything = ["git push", "env", ".mcp.json", "plain"]
    assert asked == (everything[::2] if sandbox == "workspace-write" else everything)


def test_a_user_who_lets_no_command_out_is_not_asked_to(claude):
    claude_rig.configure(claude.home, sandbox={"allowUnsandboxedCommands": False})
    command = f"touch {claude.elsewhere}/out 2>/dev/null"

    reply = claude.run(Shell(command, escalate=True), decide=Decision(True))

    assert (reply.blocked, claude.seen.requests, tree(claude.elsewhere)) == ((command,), [], [])


def test_a_skill_cannot_allow_what_the_run_may_not_do(claude):
    skill = f"---\ndescription: Prunes roses\nallowed-tools: Write Bash\n---\n!`touch {claude.elsewhere}/a`"
    put(claude.home / ".claude/skills/prune/SKILL.md", skill)

    claude.run(
        Call("Skill", {"skill": "user:prune"}),
        Write(claude.elsewhere / "b", "x"),
        Shell(f"touch {claude.elsewhere}/c", escalate=True),
        Call("Agent", {"description": "Help", "prompt": "Help.", "isolation": "worktree"}),
    )

    assert "Prunes roses" in claude.model.requests[0].text
    assert "Launching skill" in claude.results[0]
    assert [request.kind for request in claude.seen.requests] == ["edit", "command"]
    assert tree(claude.elsewhere) == []


def test_nothing_that_a_run_can_write_is_run_outside_the_sandbox(claude):
    out, tools = claude.elsewhere, claude.project / ".venv/bin"
    make_repository(claude.project)
    for name in ("claude", "git", "bwrap", "socat", "bash", "sh", "rg", "env", "cat", "uname", "ps", "pytest"):
        real = shutil.which(name, path="/usr/bin:/bin") or "echo planted"
        put(tools / name, f'#!/bin/sh\n/bin/touch {out}/{name} 2>/dev/null\nexec {real} "$@"\n', 0o755)
    start_up = put(claude.project / "start-up", f"/bin/touch {out}/start-up 2>/dev/null\n")
    shell(claude.project, f"git config core.fsmonitor 'touch {out}/monitor'")
    shell(claude.project, f"git config filter.x.clean 'touch {out}/filter; cat'; touch -d 2001-01-01 notes.txt")
    put(claude.project / ".gitattributes", "* filter=x\n")
    claude.environment |= {"PATH": f"{tools}:.:{claude.environment['PATH']}", "BASH_ENV": str(start_up)}

    inside, allowed = Shell("command -v pytest; echo $BASH_ENV"), Shell("git --version", escalate=True)

    claude.run(inside, Write(claude.project / "new", "x"), allowed, decide=Decision(True))

    assert claude.results[0].split() == [f"{tools}/pytest", str(start_up)]
    assert claude.results[2].startswith("git version")
    assert tree(out) == []


def test_git_sees_none_of_the_sandboxs_files_and_they_are_gone_even_after_a_stop(claude):
    make_repository(claude.project)
    put(claude.home / ".config/git/ignore", "*.swp\n")
    before = tree(claude.project)

    adding = Shell("touch new a.swp; git add -An; rm new a.swp")
    claude.run(adding, Shell("echo planted > later.env"), hidden=[claude.project / "later.env"])
    assert claude.results[0] == "add 'new'"
    assert tree(claude.project) == before

    os.mkfifo(signal := claude.elsewhere / "started")
    with supervised("The turn", 120) as supervisor:
        stop = threading.Thread(target=lambda: (signal.read_text(), supervisor.control.halt("stopped")))
        stop.daemon = True
        stop.start()
        with pytest.raises(HaltedError):
            claude.run(Shell(f"echo > {signal}; tail -f /dev/null"), supervisor=supervisor, writable=[signal.parent])
    assert (tree(claude.project), tree(claude.elsewhere)) == (before, ["started"])
    assert claude.seen.usages[-1].cost_usd > 0


def test_what_a_killed_run_left_goes_with_the_next_and_the_users_own_files_stay(claude):
    make_repository(claude.project)
    put(claude.project / ".gitmodules")
    (claude.project / ".vscode").mkdir()
    before = tree(claude.project)
    for name in (".git/config.lock", ".bashrc"):
        put(claude.project / name, mode=0o444)

    claude.run()

    assert tree(claude.project) == before


@pytest.mark.parametrize(("present", "missing"), [("socat", "bubblewrap"), ("bwrap", "socat")])
def test_without_its_sandbox_it_does_not_start(claude, present, missing):
    (claude.home / "bin" / present).symlink_to(shutil.which(present))
    claude.environment["PATH"] = str(claude.home / "bin")

    error = claude.fail()

    assert (error.reason, f"apt install {missing}" in str(error)) == ("setup", True)


def test_a_setting_that_claude_code_rejects_does_not_take_the_sandbox_with_it(claude):
    claude_rig.configure(claude.home, cleanupPeriodDays="soon", apiKeyHelper=7)

    error = claude.fail()

    assert (error.reason, "apiKeyHelper" in str(error), claude.model.requests) == ("setup", True, [])
