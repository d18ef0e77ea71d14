import os

import pytest

from rotina.model.errors import RunError
from rotina.worktrees import commits
from tests.support.repositories import make_repository, shell

COMMIT = "echo precious > notes.txt; git commit -qam Work"
WORK = {
    "edit": ("echo precious > notes.txt", "1 uncommitted file"),
    "untracked": ("mkdir new; echo precious > 'new/a b'; touch empty", "2 uncommitted files"),
    "odd names": (r"""echo precious > "$(printf ':caf\351\n*')" """, "1 uncommitted file"),
    "file for folder": ("rm -r app; echo precious > app", "2 uncommitted files"),
    "folder for file": ("rm notes.txt; mkdir notes.txt; echo precious > notes.txt/a", "2 uncommitted files"),
    "commit": (COMMIT, "1 commit"),
    "detached": (f"git checkout -q --detach; {COMMIT}", "1 commit"),
    "other branch": (f"git checkout -qb fix; {COMMIT}", "1 commit"),
    "branch left": (f"{COMMIT}; git checkout -q --detach HEAD~", "1 stash or side commit"),
    "detached and left": (f"git checkout -q --detach; {COMMIT}; git checkout -q -", "1 stash or side commit"),
    "stashes": ("echo precious > a; git stash -qu; touch b; git stash -qu", "2 stashes or side commits"),
    "only staged": ("echo precious > a; git add a; rm a", "1 uncommitted file"),
    "hidden from git": (
        "git update-index --assume-unchanged notes.txt; echo precious > notes.txt",
        "1 uncommitted file",
    ),
    "a real dot-file": ("echo precious > .mcp.json", "1 uncommitted file"),
}


@pytest.mark.parametrize("sandboxed", [True, False], ids=["sandboxed", "free"])
@pytest.mark.parametrize("kind", WORK)
def test_any_work_is_a_change_and_outlives_keeping(bench, kind, sandboxed):
    script, description = WORK[kind]
    bench.start()
    bench.work(script, sandboxed=sandboxed)
    changes = bench.changes()
    assert changes.describe() == description
    tip = bench.commit()
    branches = [bench.worktree.branch, *commits.branch_aside(bench.git, bench.worktree, changes.aside)]
    bench.remove(leaving=tip)
    assert "+precious" in shell(bench.project, f"git log -p {' '.join(branches)}")
    assert shell(bench.project, "git status --short; git log --format=%s") == "First"


@pytest.mark.parametrize(
    "script",
    [
        "mkdir build empty; echo output > build/a.o; touch notes.txt",
        "mkdir .claude; touch .bashrc .gitmodules .mcp.json .claude/settings.json app/.zshrc",
        "echo again > notes.txt; git stash -q; git stash pop -q; git checkout -q notes.txt",
        "git checkout -q feature",
    ],
    ids=["build output", "placeholders", "undone", "looking at a branch"],
)
def test_what_loses_nothing_is_no_change(bench, script):
    shell(bench.project, "git checkout -qb feature; git commit -q --allow-empty -m Feature; git checkout -q -")
    bench.start()
    bench.work(script)
    assert not bench.changes()


def test_a_later_run_that_moves_elsewhere_does_not_lose_an_earlier_ones_commit(bench):
    bench.start()
    commit = bench.work(f"{COMMIT}; git rev-parse HEAD")
    bench.work("git checkout -q main")
    assert bench.changes().aside == [commit]


def test_a_folder_that_cannot_be_read_never_passes_for_unchanged(bench):
    bench.start()
    bench.work("mkdir locked; echo precious > locked/a; chmod 0 locked")
    try:
        seen = bench.changes().paths[0]  # root reads it all the same
    except RunError as error:
        seen = str(error)
    bench.remove()
    assert "locked/" in seen


def test_what_setup_made_counts_only_once_the_run_changes_it(bench):
    bench.start(setup="echo lock > lock; echo tool > tool; echo set > notes.txt; git init -q vendor")
    bench.work("echo lock > lock; git -C vendor status")
    assert not bench.changes()
    bench.work("echo newer > lock")
    bench.commit()
    assert shell(bench.folder, "git show --name-only --format=") == "lock"


def test_the_diff_has_commits_edits_and_untracked_files_and_applies_as_a_patch(bench):
    bench.start()
    bench.work(
        rf"{COMMIT}; rm app/main.py; printf 'caf\351\r\n' > latin; printf '\0\1' > data; ln -s app link;"
        "echo '* -diff' > .gitattributes"
    )
    status = shell(bench.folder, "git status --short")
    patch = bench.diff()
    assert "+precious" in patch
    assert shell(bench.folder, "git status --short") == status
    (bench.root / "patch").write_bytes(os.fsencode(patch))
    assert shell(bench.project, f"git apply ../patch; diff -r -x .git -x app -x link . {bench.folder}") == ""
    assert not (bench.project / "app/main.py").exists()


def test_work_in_a_submodule_or_nested_repository_is_kept_and_never_half_committed(bench):
    make_repository(bench.root / "library")
    git = "git -c protocol.file.allow=always"
    shell(bench.project, f"{git} submodule -q add {bench.root}/library lib; git commit -qm Library")
    bench.start()
    bench.work(f"{git} submodule -q update --init; echo edit > lib/notes.txt; git init -q fresh")
    assert sorted(bench.changes().nested) == ["fresh/", "lib/"]
    assert shell(bench.folder / "lib", "git status --short") == "M notes.txt"
    with pytest.raises(RunError, match="cannot hold the nested repository"):
        bench.commit()


def test_a_file_that_a_filter_would_encrypt_is_never_committed_in_clear(bench):
    shell(bench.project, "git config filter.crypt.clean 'tr a-z n-za-m'")
    bench.start()
    bench.work("echo 'secret filter=crypt' > .gitattributes; echo password > secret")
    with pytest.raises(RunError, match="secret has to go through the git filter 'crypt'"):
        bench.commit()


def test_large_files_that_a_run_committed_move_to_the_repository(bench):
    bench.start()
    digest = bench.work(
        'cd "$(git rev-parse --git-dir)"; mkdir -p lfs/objects; cd lfs/objects; echo film > forged;'
        "digest=$(sha256sum < forged | cut -c-64); cp forged $digest; echo $digest"
    )
    assert [path.name for path in (bench.project / ".git/lfs").glob("objects/*/*/*")] == [digest]
