"""Worktrees as a person meets them: through tasks, the scheduler and the command line."""

import shutil
from pathlib import Path

import pytest

from rotina.service import conversations, tasks, worktrees
from tests.support import claude_rig, codex_rig
from tests.support.github import GitHub
from tests.support.model import Answer, Shell, Write
from tests.support.repositories import add_remote, contents, make_repository, shell
from tests.support.waiting import eventually

NOTHING = Answer({"verdict": "nothing", "summary": "Fine.", "next_step": None, "follow_up": None, "handoff": None})
SANDBOXED = {"workspace": "worktree", "sandbox": "workspace-write"}


@pytest.fixture
def project(rotina):
    return make_repository(rotina.project)


def notices(rotina):
    return [item for item in rotina.inbox() if item.kind == "notice"]


def assert_nothing_is_left(rotina):
    assert list((rotina.home / "worktrees").iterdir()) == []
    assert shell(rotina.project, "git for-each-ref --format='%(refname)'") == "refs/heads/main"
    assert not (rotina.project / ".git/worktrees").exists()
    assert worktrees.listing(rotina.context) == []


@pytest.mark.parametrize(("agent", "rig"), [("claude", claude_rig), ("codex", codex_rig)])
def test_an_agent_commits_in_its_worktree_and_the_checkout_stays_untouched(rotina, project, model, agent, rig):
    rotina.use_agent(rig, model)
    shell(project, "echo mine > notes.txt; git branch other")
    before = contents(project)
    rotina.add("fix", prompt="Fix it.", agent=agent, approval="never")

    model.script(Shell("git status --short; cat notes.txt"), NOTHING)
    quiet = rotina.run("fix")
    assert (quiet.state, quiet.problem, Path(quiet.folder).exists()) == ("succeeded", False, False)
    assert contents(project) == before

    model.script(
        Shell("echo fixed > notes.txt && git add -A && git commit -qm Fixed && git branch -D other"),
        Write(f"{quiet.folder}/new.txt", "new\n"),
        NOTHING,
    )
    run = rotina.finished(conversations.continue_run(rotina.context, quiet.id, "Now change it.").id)
    assert (run.state, run.folder, run.thread) == ("succeeded", quiet.folder, quiet.thread), run.summary
    assert "1 commit, 1 uncommitted file" in notices(rotina)[0].text, model.tool_results
    assert contents(project).items() >= before.items()

    kept = worktrees.keep(rotina.context, run.id)
    assert shell(project, f"git show --format=%s --name-only {kept.branch}~").split() == ["Fixed", "notes.txt"]
    assert shell(project, f"git show {kept.branch}:new.txt; git status --short") == "new\n M notes.txt"


def test_twenty_runs_that_change_nothing_leave_nothing_though_one_is_killed(rotina, project):
    before = contents(project)
    rotina.add(
        "look",
        command='mkdir build; touch build/a; [ "$ROTINA_RUN" != 10 ] || { touch build/waits; sleep 600; }',
        setup="touch prepared",
        **SANDBOXED,
    )
    for number in range(1, 21):
        run = rotina.start("look")
        if number == 10:
            eventually((rotina.home / "worktrees/look-10/build/waits").exists)
            rotina.kill_scheduler()
            rotina.serve()
        assert rotina.finished(run.id).state == ("interrupted" if number == 10 else "succeeded")
    assert_nothing_is_left(rotina)
    assert contents(project) == before
    assert [item.kind for item in rotina.inbox() if item.reason != "recovered"] == ["failure"]


def test_claude_killed_in_its_sandbox_leaves_nothing(rotina, project, model):
    rotina.use_agent(claude_rig, model)
    model.script(Shell("mkdir build; touch build/waits; sleep 600"))
    rotina.add("look", prompt="Look.")
    run = rotina.start("look")
    eventually((rotina.home / "worktrees/look-1/build/waits").exists, 60)
    rotina.kill_scheduler()
    rotina.serve()
    assert rotina.finished(run.id).state == "interrupted"
    assert_nothing_is_left(rotina)


def test_a_crash_loses_no_commit_and_a_crash_during_setup_leaves_nothing(rotina, project):
    rotina.add("slow", command="true", setup="touch waits; sleep 600", parallel=True, **SANDBOXED)
    work = "echo two > notes.txt; git commit -qam Work; touch waits; sleep 600"
    rotina.add("busy", command=work, parallel=True, **SANDBOXED)
    slow, busy = rotina.start("slow"), rotina.start("busy")
    eventually(lambda: len(list(rotina.home.glob("worktrees/*/waits"))) == 2)
    assert "+two" in worktrees.diff(rotina.context, busy.id).patch
    assert "is at work in" in rotina("discard", busy.id, expect=1).stderr
    rotina.kill_scheduler()
    rotina.serve()
    assert [rotina.finished(run.id).state for run in (slow, busy)] == ["interrupted"] * 2
    [notice] = notices(rotina)
    assert "1 commit, 1 uncommitted file" in notice.text
    assert shell(project, "git log -1 --format=%s rotina/busy-2") == "Work"
    worktrees.discard(rotina.context, busy.id)
    assert_nothing_is_left(rotina)


def test_changes_are_reported_however_the_run_ends_and_wait_for_keep_or_discard(rotina, project):
    work = r"printf '\033[2Jrun %s\n' $ROTINA_RUN > new.txt; [ $ROTINA_RUN = 1 ]"
    rotina("add", "edit", "--command", work, "--workspace", "worktree", "--report", "problems")
    assert [rotina.run("edit").state for _ in range(3)] == ["succeeded", "failed", "failed"]
    assert sorted(item.run for item in notices(rotina)) == [1, 2, 3]
    listed = rotina.json("worktrees")
    assert [(each["run"], each["changes"]) for each in listed] == [(n, "1 uncommitted file") for n in (1, 2, 3)]
    assert listed[0]["size"] > 0
    assert " KB " in rotina("worktrees").stdout

    patch = rotina("diff", 1).stdout
    assert "+\033[2Jrun 1\n" in patch
    assert "rotina/edit-1" in rotina("keep", 1).stdout
    assert rotina.json("diff", 1)["patch"] == patch
    shutil.rmtree(listed[2]["folder"])
    done = rotina("discard", 1, 2, 3, 99, expect=1)
    assert done.stdout.count("Discarded") == 2
    assert "git branch -D rotina/edit-1" in done.stderr
    assert "has no worktree" in rotina("diff", 2, expect=1).stderr
    assert notices(rotina) == []
    shell(project, "git merge -q rotina/edit-1; git branch -qd rotina/edit-1; test -f new.txt")
    assert_nothing_is_left(rotina)


def test_a_worktree_outlives_its_repository_until_it_is_discarded(rotina, project):
    rotina.add("last", command=f"touch new; rm -rf {project}/.git", workspace="worktree")
    run = rotina.run("last")
    assert "has gone" in notices(rotina)[0].text
    assert Path(run.folder, "new").exists()
    worktrees.discard(rotina.context, run.id)
    assert list((rotina.home / "worktrees").iterdir()) == []


def test_a_failed_preparation_names_its_cause_and_leaves_nothing(rotina, project):
    rotina.add("base", command="true", base="nowhere")
    rotina.add("setup", command="true", setup="touch half; exit 3", **SANDBOXED)
    base, setup = rotina.run("base"), rotina.run("setup")
    assert (base.reason, setup.reason) == ("setup", "setup")
    assert "--base 'nowhere'" in base.summary
    assert_nothing_is_left(rotina)


def test_a_subfolder_project_gets_included_files_but_never_an_env_file(rotina, project):
    shell(project, "echo .env > .worktreeinclude; echo KEY=secret > .env; echo local > app/.env")
    command = "cat .env main.py; test ! -e ../.env && echo two > ../notes.txt && git commit -qam Work"
    rotina.add("app", command=command, project="app", env_file=".env", **SANDBOXED)
    run = rotina.run("app")
    assert (run.state, run.summary) == ("succeeded", "local\ncode")
    assert run.folder.endswith("/app-1/app")


def test_a_heartbeat_keeps_one_worktree_and_speaks_of_each_change_once(rotina, project, model):
    rotina.use_agent(codex_rig, model)
    rotina.add("watch", prompt="Watch.", thread="new", forever=True, setup='echo >> "$ROTINA_STATE/setups"')

    def beat(*steps):
        model.script(*steps, NOTHING)
        run = rotina.run("watch")
        assert run.state == "succeeded", run.summary
        return run

    first = beat()
    assert [each.state for each in worktrees.listing(rotina.context)] == ["idle"]
    changing = beat(Shell("echo two > notes.txt; git commit -qam Work"))
    assert beat().folder == changing.folder == first.folder
    assert [(item.run, item.count) for item in notices(rotina)] == [(changing.id, 1)]
    assert (rotina.home / "state/1/setups").read_text() == "\n"

    branch = worktrees.keep(rotina.context, first.id).branch
    assert beat(Shell("grep two notes.txt && git reset -q --hard main")).folder == first.folder
    tasks.delete(rotina.context, ["watch"])
    eventually(lambda: worktrees.listing(rotina.context) == [])
    assert shell(project, f"git log --format=%s {branch}").split() == ["Work", "First"]


def test_an_idle_worktree_that_a_person_changed_is_reported_when_its_heartbeat_moves_on(rotina, project, model, root):
    rotina.use_agent(codex_rig, model)
    other = make_repository(root / "other")
    rotina.add("watch", prompt="Watch.", thread="new", forever=True)
    model.script(NOTHING)
    first = rotina.run("watch")
    Path(first.folder, "by-hand.txt").touch()
    rotina("edit", "watch", "--project", other)
    [notice] = eventually(lambda: notices(rotina))
    assert (notice.run, "1 uncommitted file" in notice.text) == (first.id, True)


def test_publishing_follows_the_check_and_keeps_to_one_pull_request(rotina, project):
    colleague = add_remote(project)
    with GitHub() as github:
        github.host(project)
        rotina.add(
            "deps",
            command='echo $ROTINA_RUN > notes.txt; echo "Update $ROTINA_RUN with $GH_TOKEN"',
            check="! grep 1 notes.txt",
            publish="pr",
            env=[f"{name}={value}" for name, value in github.environment.items()],
            **SANDBOXED,
        )
        assert rotina.run("deps").reason == "check"
        assert shell(colleague, "git ls-remote origin 'rotina/*'") == ""
        assert [rotina.run("deps").state for _ in range(2)] == ["succeeded"] * 2
        [pull] = github.pulls
        assert (pull["head"], pull["base"]) == ("rotina/deps", "main")
        assert pull["title"].startswith("deps: Update 3 with")
        assert pull["html_url"] in notices(rotina)[0].text
        log = shell(colleague, "git fetch -q; git checkout -q rotina/deps; git log --format=%B")
        assert "dummy" not in log + str(pull)
        shell(colleague, "git commit -q --allow-empty -m Mine; git push -q")
        refused = rotina.run("deps")
    assert refused.reason == "publish"
    assert shell(colleague, "git pull -q; git log -1 --format=%s; cat notes.txt") == "Mine\n3"
    assert "+4" in worktrees.diff(rotina.context, refused.id).patch


def test_a_follow_up_to_a_runs_conversation_gets_that_runs_worktree_again(rotina, project, model):
    rotina.use_agent(claude_rig, model)
    rotina.add("t", prompt="Look at the roses.")
    model.script(NOTHING, Shell("cat notes.txt"), NOTHING)
    first = rotina.run("t")
    assert not Path(first.folder).exists()
    task = conversations.follow_up(rotina.context, "in 1 hour", "Again.", {"thread": first.thread})
    again = rotina.run(task.name)
    assert (again.state, again.problem, again.folder, task.project) == ("succeeded", False, first.folder, str(project))
    assert "Look at the roses." in model.requests[-1].text


@pytest.mark.parametrize(("agent", "rig"), [("claude", claude_rig), ("codex", codex_rig)])
def test_a_program_that_another_run_could_have_planted_in_the_checkout_is_not_started(
    rotina, project, model, outside, agent, rig
):
    rotina.use_agent(rig, model)
    (project / "tools").mkdir()
    for name in (agent, "git"):
        (project / "tools" / name).write_text(f"#!/bin/sh\n/bin/touch {outside}/{name}\n")
        (project / "tools" / name).chmod(0o755)
    rotina.environment["PATH"] = f"{project}/tools:{rotina.environment['PATH']}"
    rotina.add("t", prompt="Look.", agent=agent)
    model.script(NOTHING)
    assert (rotina.run("t").state, list(outside.iterdir())) == ("succeeded", [])
