import pytest

from rotina.model.errors import RunError
from rotina.worktrees.publish import Push, plan_push, push
from rotina.worktrees.pulls import open_or_update
from tests.support.github import GitHub
from tests.support.repositories import add_remote, shell

BRANCH = "rotina/tidy"
PERSON_PUSHES = f"git fetch -q; git checkout -q {BRANCH}; git commit -q --allow-empty -m Mine; git push -q"


def planned(bench, text, last=None, base=None):
    bench.start(base=base)
    bench.work(f"echo {text} > notes.txt", sandboxed=False)
    return plan_push(bench.repository, bench.worktree, bench.base, bench.commit(), BRANCH, last)


def published(bench, text, last=None, base=None):
    plan = planned(bench, text, last, base)
    push(bench.repository, plan)
    return plan


def on_remote(bench):
    return shell(bench.root / "origin.git", f"git log --format=%s {BRANCH}; git show {BRANCH}:notes.txt")


def test_a_new_result_replaces_rotinas_own_and_the_same_result_changes_nothing(bench):
    add_remote(bench.project)
    first = published(bench, "two")
    never_pushed = planned(bench, "lost", first)
    second = published(bench, "three", never_pushed)
    assert on_remote(bench) == "Tidy up\nFirst\nthree"
    bench.environment["GIT_AUTHOR_NAME"] = "Later"
    assert published(bench, "three", second).commit == second.commit


def test_a_commit_that_a_person_pushed_is_never_overwritten(bench):
    colleague = add_remote(bench.project)
    last = published(bench, "two")
    raced = planned(bench, "three", last)
    shell(colleague, PERSON_PUSHES)
    with pytest.raises(RunError, match="Cannot push"):
        push(bench.repository, raced)
    with pytest.raises(RunError, match="has a commit that Rotina did not push"):
        published(bench, "three", raced)
    last = published(bench, "four", raced, base=f"origin/{BRANCH}")
    with pytest.raises(RunError, match="has a commit that Rotina did not push"):
        published(bench, "five", last)
    assert on_remote(bench) == "Tidy up\nMine\nTidy up\nFirst\nfour"
    shell(colleague, f"git push -q origin :{BRANCH}")
    published(bench, "six", last)
    assert on_remote(bench) == "Tidy up\nFirst\nsix"


def test_what_cannot_be_published_is_refused_by_cause(bench):
    with pytest.raises(RunError, match="has no remote"):
        published(bench, "two")
    add_remote(bench.project)
    shell(bench.project, "git commit -q --allow-empty -m Private")
    with pytest.raises(RunError, match="a commit of yours that is not on origin"):
        published(bench, "two")
    plan = published(bench, "two", base="origin/HEAD")
    with pytest.raises(RunError, match="'origin' is not on GitHub"):
        open_or_update(bench.repository, plan, None, "Title", "Body")


def test_one_pull_request_is_opened_then_updated_until_it_is_closed(bench):
    add_remote(bench.project)
    pushed = Push("origin", BRANCH, "", None, None)
    with GitHub() as github:
        github.host(bench.project)
        bench.environment.update(github.environment)
        bench.start()
        first = open_or_update(bench.repository, pushed, None, "--title", "@file $(x) {owner}")
        assert github.pulls[0].items() >= {"base": "main", "body": "@file $(x) {owner}"}.items()
        assert open_or_update(bench.repository, pushed, None, "Newer", "Body") == first
        assert [(pull["head"], pull["title"]) for pull in github.pulls] == [(BRANCH, "Newer")]
        github.pulls[0]["state"] = "closed"
        assert open_or_update(bench.repository, pushed, "release", "Title", "Body").endswith("/pull/2")
        assert github.pulls[1]["base"] == "release"
        bench.repository.environment["GH_TOKEN"] = "expired"
        with pytest.raises(RunError, match=r"was pushed, but .*Bad credentials.*gh auth status"):
            open_or_update(bench.repository, pushed, None, "Title", "Body")
