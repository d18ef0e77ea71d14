"""A sandboxed run can commit, cannot harm the user's repository, and cannot get git to run its code."""

import pytest

from rotina.worktrees import loan, protected_paths
from rotina.worktrees.publish import plan_push, push
from tests.support.repositories import add_remote, contents, make_repository, shell


def test_a_run_cannot_touch_the_users_branches_objects_checkout_or_settings(bench):
    shell(bench.project, "git branch other; git tag v1; mkdir .git/hooks")
    bench.start()
    before = contents(bench.project)
    loan.lend(bench.repository, bench.worktree)
    bench.confined(
        f"""
        echo two > notes.txt; git commit -qam Work
        git branch -f main; git branch -qD other; git tag -d v1; git config user.name Run; git gc -q
        set +e
        echo 'gitdir: /' > .git; mv .git moved
        cd {bench.project}
        rm -rf .git/objects .git/refs .git/worktrees notes.txt
        for file in config hooks/pre-commit index HEAD commondir; do echo x > .git/$file; done
        true
        """,
        bench.folder,
        loan.writable_paths(bench.worktree),
        loan.read_only_paths(bench.worktree),
    )
    assert contents(bench.project) == before
    loan.take_back(bench.repository, bench.worktree)
    assert shell(bench.project, "git fsck; git for-each-ref --format='%(refname:short) %(subject)'") == (
        "main First\nother First\nrotina/tidy-up-1 Work\nv1 First"
    )


def test_the_users_own_hooks_and_settings_apply_to_the_runs_commits(bench):
    shell(
        bench.project,
        "git config alias.save 'commit -qam Saved'; mkdir .git/hooks; cd .git/hooks;"
        "printf '#!/bin/sh\\necho Checked >> $1' > commit-msg; chmod +x commit-msg",
    )
    bench.start()
    bench.work("echo two > notes.txt; git save")
    assert shell(bench.folder, "git log -1 --format='%an: %s'") == "Owner: Saved Checked"


@pytest.mark.parametrize("sandboxed", [True, False], ids=["sandboxed", "free"])
def test_rotina_runs_nothing_that_a_run_planted(bench, sandboxed):
    marker = bench.root / "ran"
    add_remote(bench.project)
    bench.start()
    bench.work(
        rf"""
        printf '#!/bin/sh\ntouch {marker}\ncat' > trap; chmod +x trap; trap=$PWD/trap
        own=$(git rev-parse --absolute-git-dir)
        echo two > notes.txt; git add -A; git commit -qm Work
        git init -q nested; (cd nested; touch a; git add a; git -c user.name=A -c user.email=a@b commit -qm A)
        git add nested 2> /dev/null
        mkdir hooks; for hook in pre-commit pre-push post-index-change reference-transaction post-checkout
        do cp trap hooks/$hook; done
        cp trap git; cp -r hooks $own/
        printf '* diff=show\nnotes.txt filter=a=b\n' > .gitattributes; touch notes.txt nested/a
        git init -q --bare build/evil
        for config in build/evil/config nested/.git/config $own/config $own/config.worktree; do
            for key in core.fsmonitor core.alternateRefsCommand uploadpack.packObjectsHook filter.x.clean
            do git config -f $config $key $trap; done
        done
        echo '* filter=x' > nested/.gitattributes
        {"echo $PWD/build/evil > $own/commondir" if sandboxed else "echo gitdir: $PWD/build/evil > .git"}
        """,
        sandboxed=sandboxed,
    )
    shell(
        bench.project,
        "git config core.hooksPath hooks; git config core.fsmonitor ./trap; git config diff.external ./trap;"
        "git config filter.a=b.clean ./trap; git config filter.a=b.smudge ./trap;"
        "git config diff.show.textconv ./trap",
    )
    shell(bench.project, f"cp {bench.folder}/trap {bench.folder}/git .")
    bench.environment["PATH"] = f".:{bench.project}:{bench.environment['PATH']}"
    planted = bench.worktree
    bench.start()
    bench.worktree, bench.git = planted, planted.open(bench.repository)
    assert bench.changes().nested == ["nested/"]
    assert "+two" in bench.diff()
    shell(planted.top, "rm -rf nested")
    commit = bench.commit()
    push(bench.repository, plan_push(bench.repository, planted, bench.base, commit, "tidy", None))
    bench.remove()
    bench.start(base="origin/tidy")
    assert (bench.folder / "trap").exists()
    assert not marker.exists()


def test_links_planted_in_the_lent_directory_lead_nowhere(bench):
    victim = make_repository(bench.root / "victim")
    before = contents(victim)
    bench.start()
    bench.work(
        f'cd "$(git rev-parse --git-dir)"; rm -r objects index config; mkfifo refs/pipe;'
        f"ln -s {victim}/.git/objects {victim}/.git/index {victim}/.git/config .; chmod 0 refs"
    )
    assert contents(victim) == before
    assert bench.changes().commits == 0


def test_a_run_that_wrecks_its_git_directory_loses_no_file(bench):
    bench.start()
    bench.work('echo two > notes.txt; rm -r "$(git rev-parse --git-dir)"/*')
    assert bench.changes().paths == ["notes.txt"]


def test_in_place_a_run_cannot_plant_hooks_or_configuration(bench):
    shell(
        bench.project,
        "mkdir .githooks lib; touch common.config; git config include.path ../common.config;"
        "git config -f common.config core.hooksPath .githooks;"
        "git config -f .gitmodules submodule.lib.path lib; echo 'gitdir: ../.git/modules/lib' > lib/.git",
    )
    before = contents(bench.project)
    bench.confined(
        "set +e; mv .git moved; mv lib moved; for file in .git/config .git/commondir .githooks/pre-commit "
        "common.config lib/.git allowed; do echo x > $file; done",
        bench.project,
        (),
        protected_paths(str(bench.project)),
    )
    assert contents(bench.project) == before | {"allowed": b"x\n"}


def test_the_protected_paths_of_a_linked_worktree_reach_the_main_repository(bench):
    shell(bench.project, "git worktree add -q ../side")
    expected = ["project/.git", "project/.git/worktrees/side", "side/.git"]
    assert protected_paths(str(bench.root / "side/app")) == tuple(str(bench.root / path) for path in expected)
    assert protected_paths(str(bench.root)) == ()
