from concurrent.futures import ThreadPoolExecutor

import pytest

from rotina.model.errors import RunError
from rotina.worktrees import is_repository, worktree
from rotina.worktrees.repository import Repository
from tests.support.repositories import add_remote, contents, make_repository, shell


def test_an_unchanged_worktree_comes_from_head_and_leaves_no_trace(bench):
    shell(bench.project, "echo mine >> notes.txt; echo draft > draft.txt; git add draft.txt")
    before = contents(bench.project)
    bench.start()
    assert bench.work("git branch --show-current; cat notes.txt; git status --short") == "rotina/tidy-up-1\none"
    assert not bench.changes()
    assert bench.worktree.size() > 0
    bench.remove()
    assert contents(bench.project) == before
    assert not (bench.project / ".git/worktrees").exists()
    assert list((bench.root / "worktrees").iterdir()) == []


def test_removal_spares_the_users_own_worktree_whose_disk_is_unplugged(bench):
    shell(bench.project, "git worktree add -q ../away; mv ../away ../unplugged")
    bench.start(setup="mkdir -p build/cache; touch build/cache/x; chmod -R a-w build")
    bench.remove()
    assert [path.name for path in (bench.project / ".git/worktrees").iterdir()] == ["away"]


def test_removal_spares_a_branch_that_the_user_has_checked_out(bench):
    bench.start()
    shell(bench.project, "git checkout -q --ignore-other-worktrees rotina/tidy-up-1")
    bench.remove()
    assert shell(bench.project, "git log --format=%s") == "First"


@pytest.mark.parametrize(
    ("taken", "branch"), [("rotina/tidy-up-1", "rotina/tidy-up-1-2"), ("rotina", "rotina-tidy-up-1")]
)
def test_a_branch_of_the_users_is_never_taken_over(bench, taken, branch):
    shell(bench.project, f"git branch {taken}")
    bench.start()
    assert bench.worktree.branch == branch


def test_a_subfolder_of_a_linked_worktree_starts_from_that_worktrees_head(bench):
    shell(bench.project, "git worktree add -q ../side; cd ../side; echo new > app/main.py; git commit -qam Side")
    assert is_repository(str(bench.root / "side/app"))
    bench.start(project=bench.root / "side/app")
    assert bench.folder.name == "app"
    assert bench.work("cat main.py; echo more >> main.py; git commit -qam More") == "new"
    assert shell(bench.project, "git log --format=%s rotina/tidy-up-1").split() == ["More", "Side", "First"]


@pytest.mark.parametrize(
    "clone",
    [
        "git clone -q --depth 1 file://$PWD ../other",
        "git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../other",
        "git clone -q --sparse . ../other",
        "git init -q --object-format=sha256 ../other; cd ../other; touch notes.txt; git add .; "
        "git -c user.name=A -c user.email=a@example.org commit -qm First",
    ],
    ids=["shallow", "partial", "sparse", "sha256"],
)
def test_every_kind_of_clone_takes_a_commit_even_with_no_identity(bench, clone):
    shell(bench.project, f"echo two > notes.txt; git commit -qam Second; {clone}")
    bench.start(project=bench.root / "other")
    assert not bench.changes()
    bench.work("git log > /dev/null; echo three > notes.txt; git commit -qam Third")
    assert bench.changes().describe() == "1 commit"
    log = "git fsck 2> /dev/null; git show --name-only --format=%an rotina/tidy-up-1"
    assert shell(bench.root / "other", log).split() == ["Rotina", "notes.txt"]


@pytest.mark.parametrize(
    ("script", "project", "cause"),
    [
        ("mkdir ../plain", "plain", "is not in a git repository"),
        ("git init -q ../empty", "empty", "has no commit"),
        ("mkdir new", "project/new", "is not in commit"),
    ],
)
def test_a_project_that_can_have_no_worktree_is_named_with_the_way_out(bench, script, project, cause):
    shell(bench.project, script)
    assert is_repository(str(bench.root / project)) == (project != "plain")
    with pytest.raises(RunError, match=f"{project} {cause}.*--workspace local"):
        bench.start(project=bench.root / project)


def test_a_submodule_is_a_project_but_a_repository_laid_over_a_subfolder_is_not(bench):
    make_repository(bench.project / "lib")
    shell(bench.project, "git submodule -q add ./lib lib; git submodule -q absorbgitdirs")
    bench.start(project=bench.project / "lib")
    bench.work("echo two > notes.txt; git commit -qam Work")
    assert bench.changes().describe() == "1 commit"
    assert shell(bench.project / "lib", "git status --short; git init -q ../app") == ""
    with pytest.raises(RunError, match="A run may have put it there"):
        bench.start(project=bench.project / "app")


def test_a_base_is_fetched_afresh_and_the_users_branch_stays(bench):
    colleague = add_remote(bench.project)
    for name, branch in [("main", "main"), ("origin/main", "main"), ("origin/HEAD", None)]:
        shell(colleague, f"echo {name} > notes.txt; git commit -qam Next; git push -q")
        bench.start(base=name)
        assert (bench.folder / "notes.txt").read_text() == f"{name}\n"
        assert (bench.base.remote, bench.base.branch) == ("origin", branch)
        assert not bench.changes()
        bench.remove()
    assert shell(bench.project, "git log --format=%s; git for-each-ref refs/rotina") == "First"


def test_a_base_that_is_only_local_is_used_and_a_stale_one_never(bench):
    add_remote(bench.project)
    shell(bench.project, "git commit -q --allow-empty -m Local; git branch local")
    local, first = shell(bench.project, "git rev-list HEAD").split()
    repository = Repository(bench.supervisor, bench.environment, str(bench.project))
    for name, commit in {"local": local, "HEAD": local, "local~1": first, local[:10]: local}.items():
        assert repository.find_base(name, "refs/rotina/x").commit == commit
    for name in ("origin/nothing", "nothing", "--upload-pack=touch x", "main:local", "*"):
        with pytest.raises(RunError, match="is no branch, tag or commit"):
            repository.find_base(name, "refs/rotina/x")
    shell(bench.root, "mv origin.git unreachable.git")
    with pytest.raises(RunError, match="Cannot fetch 'main' from origin"):
        repository.find_base("main", "refs/rotina/x")


def test_runs_of_one_repository_can_come_and_go_at_once(bench):
    add_remote(bench.project)

    def come_and_go(number):
        repository = Repository(bench.supervisor, bench.environment, str(bench.project))
        planned = worktree.plan(repository, str(bench.project), str(bench.root / "worktrees"), f"t {number}")
        worktree.create(repository, planned, repository.find_base("main", f"{planned.own_refs}base"))
        worktree.remove(repository, planned)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(come_and_go, range(6)))
    assert shell(bench.project, "git branch --format='%(refname:short)'") == "main"


@pytest.mark.parametrize(
    "listing",
    [
        b"# secrets\n.env\nbuild/*\n!build/big\ndraft.txt\nnotes.txt\n",
        b"\xef\xbb\xbf.env  \r\n\r\nbuild/*\r\n!build/big\r\ndraft.txt",
    ],
)
def test_only_ignored_files_are_copied_in_and_they_are_never_committed(bench, listing):
    (bench.project / ".worktreeinclude").write_bytes(listing)
    shell(
        bench.project,
        "mkdir build; touch .env app/.env build/big build/hidden draft.txt; echo mine > notes.txt;"
        "ln -s ../notes.txt build/link",
    )
    bench.start(hidden=[str(bench.project / "build/hidden")])
    assert set(contents(bench.folder)) - {".git", ".gitignore", "app/main.py", "notes.txt"} == {
        ".env",
        "app/.env",
        "build/link",
    }
    assert (bench.folder / "build/link").read_text() == "one\n"
    assert not bench.changes()
    bench.work("rm .gitignore")
    assert bench.changes().paths == [".gitignore"]


def test_a_subfolder_project_may_have_its_own_list(bench):
    shell(bench.project, "mkdir app/deep; touch .env app/.env app/deep/.env; echo /.env > app/.worktreeinclude")
    bench.start(project=bench.project / "app")
    assert [path for path in contents(bench.folder.parent) if path.endswith(".env")] == ["app/.env"]
